package cli

import (
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"github.com/kubetest/kubetest/deployers/kubetest2"
)

func TestPlansOfKubetest2(t *testing.T) {
	a := newApp(t, "PROW_JOB_ID=prow", "HOME=/home/u")
	a.Plugins.Named = kubetest2.Lookup
	const ginkgo = "gce --up --down --test=ginkgo --dry-run -- "
	for _, c := range []struct {
		line  string
		code  int
		texts []string
	}{
		{"kops -v 2 --up --build --create-args='--zones a' --down --test kops --dry-run -- --parallel=25 ';'", 0, []string{
			"-v 2 '--create-args=--zones a' --run-id=prow", "--build",
			"--up --test=kubetest --down", "kubetest2-tester-kops --parallel=25 ';'",
		}},
		{"noop --test=node --rundir-in-artifacts --artifacts /a --dry-run", 0,
			[]string{"KUBETEST2_RUN_DIR=/a/_rundir/prow", "phases=none"}},
		{"kind --up --dry-run", 0, []string{"KUBECONFIG=/home/u/.kube/config"}},
		{ginkgo, 0, []string{"release/latest.txt", "--provider=skeleton"}},
		{ginkgo + "--test-package-dir ci/fast --test-package-marker=latest-fast.txt",
			0, []string{"https://dl.k8s.io/ci/fast/latest-fast.txt"}},
		{ginkgo + `--parallel 3 --provider=gce --test-args='--a="b c"' --ginkgo-args='-p --flake-attempts 2'`, 0, []string{
			"--procs=3", "--ginkgo.flake-attempts 2 --provider=gce '--a=b c'",
		}},
		{"gce --up --test=ginkgo --dry-run --focus=one -- --focus-regex=all", 0, []string{"--ginkgo.focus=one --"}},
		{ginkgo + "--use-built-binaries --use-binaries-from-path", 2, []string{"drop one"}},
		{ginkgo + "--fokus=a", 2, []string{"unknown flag: --fokus"}},
		{ginkgo + `--test-args="'a"`, 2, []string{"--test-args: Unterminated"}},
		{"noop --test=absent", 2, []string{"go install sigs.k8s.io/kubetest2/kubetest2-tester-absent@latest"}},
		{"noop --test=exec", 2, []string{"give one after --"}},
		{"--up kind", 2, []string{"name the deployer first"}},
		{"kind", 2, []string{"nothing to do"}},
		{"kind --help", 0, []string{"--pre-test-cmd"}},
	} {
		args, err := shellquote.Split(c.line)
		if err != nil {
			t.Fatal(err)
		}
		var output strings.Builder
		a.Stdout, a.Stderr = &output, &output
		code := a.Run(t.Context(), append([]string{"/bin/kubetest2"}, args...))
		for _, text := range c.texts {
			if code != c.code || !strings.Contains(output.String(), text) {
				t.Errorf("kubetest2 %s: want exit %d and %q, got %d:\n%s", c.line, c.code, text, code, &output)
				break
			}
		}
	}
}
