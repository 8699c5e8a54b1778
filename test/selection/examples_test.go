package selection

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kubetest/kubetest/internal/rig"
)

func TestTheProwExampleHasValidCommandsForEveryShard(t *testing.T) {
	tr := newTrial(t)
	tr.Write("test/e2e/e2e_test.go", "package e2e\n")
	var config struct {
		Presubmits map[string][]struct {
			Spec struct{ Containers []struct{ Args []string } }
		}
	}
	data, err := os.ReadFile(filepath.Join(rig.Root(t), "examples", "sharding", "prow.yaml"))
	if err == nil {
		err = yaml.Unmarshal(data, &config)
	}
	jobs := config.Presubmits["example/project"]
	if err != nil || len(jobs) < 2 {
		t.Fatalf("%d jobs: %v", len(jobs), err)
	}
	for i, job := range jobs {
		args := job.Spec.Containers[0].Args
		if shard := fmt.Sprintf("--shard=%d/%d", i+1, len(jobs)); !slices.Contains(args, shard) {
			t.Errorf("%q lacks %s", args, shard)
		}
		tr.Run(append(args, "--dry-run")...).Expect(0)
	}
}
