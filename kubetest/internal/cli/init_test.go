package cli

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/kubetest/kubetest/kubetest/internal/config"
)

func TestInitWritesAValidJobAndNeverOverwrites(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	write(t, filepath.Join(bin, "helm"), "")
	a := newApp(t, "PATH="+bin)
	a.Deployers[0] = stub("local", "pull")
	for file, text := range map[string]string{
		"go.mod": "module example.com/shop\nrequire k8s.io/api v0.34.1\n", "main.go": "package main\n",
		"chart/Chart.yaml": "name: shop\n", "chart/values.yaml": "image: {repository: acme/shop, tag: 1.10}\n",
		"chart/templates/test.yaml": "helm.sh/hook: test\n",
		"e2e/a_test.go":             `var _, _, _ = flag.String("kubeconfig", "", ""), ".kube", pod.Status.PodIP`,
	} {
		write(t, file, text)
	}
	printed := a.stdout(t, "init")
	j := a.valid(t, "--up --test --down")
	if got := stepNames(j); got != "helm ./chart; helm-test shop; suite ./e2e" || j.Images[0].Name != "acme/shop:1.10" {
		t.Errorf("the steps are %q, of:\n%s", got, printed)
	}

	write(t, config.FileName, "mine")
	a.Stdout, a.Stderr = io.Discard, io.Discard
	code := a.Run(t.Context(), []string{"kubetest", "init"})
	if data, _ := os.ReadFile(config.FileName); code != 2 || string(data) != "mine" {
		t.Errorf("exit %d, and the file holds %q", code, data)
	}
}
