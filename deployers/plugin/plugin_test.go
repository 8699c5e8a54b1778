package plugin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
)

func TestMain(m *testing.M) { os.Exit(deployertest.Main(m)) }

func TestContract(t *testing.T) {
	script, err := filepath.Abs("testdata/kubetest-deployer-files")
	if err != nil {
		t.Fatal(err)
	}
	cloud := t.TempDir()
	deployertest.Run(t, deployertest.Config{
		Definition: Definition("files", script), Env: []string{"CLOUD=" + cloud},
		Gone: func(t *testing.T, ref deployers.Ref) {
			if _, err := os.Stat(filepath.Join(cloud, ref.Name)); err == nil {
				t.Errorf("cluster %s remains", ref.Name)
			}
		},
	})
}

func TestABadDescriptionIsRefusedWithItsFault(t *testing.T) {
	for answer, want := range map[string]string{
		`usage: plugin VERB`:                       "invalid character",
		`{"protocol": 2, "verbs": ["up", "down"]}`: "protocol 1",
		`{"protocol": 1, "verbs": ["up"]}`:         "up and down are required",
	} {
		if _, err := parse([]byte(answer)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", answer, err, want)
		}
	}
}
