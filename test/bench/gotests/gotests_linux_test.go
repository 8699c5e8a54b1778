//go:build bench

// Package gotests measures what running plain Go tests and envtest suites costs.
package gotests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubetest/kubetest/testutil/benchtest"
	"github.com/kubetest/kubetest/testutil/clitest"
	"github.com/kubetest/kubetest/testutil/operatortest"
)

const rounds = 3

// plugin is a deployer whose clusters cost nothing. Its Down waits while the file $HOLD exists.
const plugin = `#!/bin/sh
case $1 in
describe) echo '{"protocol": 1, "verbs": ["up", "down"], "kubeconfig": false}' ;;
down) touch "$HOLD.down"; while [ -e "$HOLD" ]; do sleep 0.05; done ;;
esac
`

// suiteOf compiles a package of tests, and returns a machine and the arguments that run them there.
func suiteOf(t *testing.T, source string) (*clitest.Sandbox, []string) {
	s := clitest.New(t)
	s.Write(filepath.Join(s.Bin, "kubetest-deployer-stub"), plugin)
	s.Env = append(s.Env, "HOLD="+s.Path("hold"))
	s.Write("go.mod", "module example.com/many\n")
	s.Write("many_test.go", "package many\n"+source)
	run(t, s.Path("."), nil, "go", "test", "-c", "-vet=off", "-o", "many.test")
	return s, []string{"--deployment=stub", "--up", "--test", "--down", "--suite=./many.test"}
}

func run(t *testing.T, dir string, env []string, name string, args ...string) (seconds float64) {
	t.Helper()
	cmd, began := exec.CommandContext(t.Context(), name, args...), time.Now()
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", cmd, err, output)
	}
	return time.Since(began).Seconds()
}

func TestTheCostGrowsWithTheNumberOfTests(t *testing.T) {
	cost := func(tests int) (seconds []float64) {
		var source strings.Builder
		source.WriteString("import \"testing\"\n")
		for i := range tests {
			fmt.Fprintf(&source, "func TestNumber%d(t *testing.T) { t.Log(t.Name()) }\n", i)
		}
		s, args := suiteOf(t, source.String())
		for round := range rounds {
			dir := fmt.Sprint("run", round)
			p := s.Start(append(args, "--dump="+dir)...)
			p.Wait().Expect(0)
			if got := len(s.Result(dir).Specs); got != tests {
				t.Fatalf("%d of %d tests were reported", got, tests)
			}
			seconds = append(seconds, (p.Cmd.ProcessState.UserTime() + p.Cmd.ProcessState.SystemTime()).Seconds())
		}
		return seconds
	}
	benchtest.Check(t, benchtest.Row{
		Work: "CPU seconds for 10,000 plain tests", Peer: "1,000", AtMost: 12, Ours: cost(10000), Theirs: cost(1000),
	})
}

func TestAGibibyteOfOutputTakesLittleMemory(t *testing.T) {
	s, args := suiteOf(t, `import ("os"; "strings"; "testing")
func TestLoud(*testing.T) {
	for _, block := range []string{strings.Repeat(strings.Repeat("x", 127)+"\n", 1<<13), strings.Repeat("x", 1<<20)} {
		for i := 0; i < 512; i++ { os.Stdout.WriteString(block) }
	}
}`)
	s.Write("hold", "")
	p := s.Start(args...)
	p.Await("Down", func() bool { _, err := os.Stat(s.Path("hold.down")); return err == nil })
	// The runner's own peak: its resource usage would include the test's.
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Cmd.Process.Pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	if _, scanErr := fmt.Sscan(peak, &kib); scanErr != nil || os.Remove(s.Path("hold")) != nil {
		t.Fatal(err, scanErr)
	}
	p.Wait().Expect(0)
	if log, err := os.Stat(filepath.Join(s.Path("_artifacts"), s.Result("_artifacts").Specs[0].Log)); err != nil || log.Size() < 1<<30 {
		t.Fatalf("the test's log is %v, %v", log, err)
	}
	benchtest.Check(t, benchtest.Row{
		Work: "MiB of the runner's memory for 1 GiB of output", Peer: "the limit", AtMost: 1,
		Ours: []float64{kib / 1024}, Theirs: []float64{100},
	})
}

func TestAKubebuilderProjectBesideGoTest(t *testing.T) {
	project := os.Getenv("KUBETEST_BENCH_KUBEBUILDER")
	if project == "" {
		project = operatortest.Scaffold(t)
	}
	assets := t.TempDir()
	for name, path := range clitest.KubeBinaries(t, "etcd", "kube-apiserver", "kubectl") {
		if err := os.Symlink(path, filepath.Join(assets, name)); err != nil {
			t.Fatal(err)
		}
	}
	row := benchtest.Row{Work: "seconds for a kubebuilder project's envtest suites", Peer: "go test", AtMost: 1}
	for round := range 1 + rounds {
		theirs := run(t, project, []string{"KUBEBUILDER_ASSETS=" + assets}, "go", "test", "-count=1", "./internal/...")
		ours := run(t, project, []string{"KUBETEST_HOME=" + t.TempDir()}, clitest.Binary(t),
			"--deployment=envtest", "--extract="+clitest.DefaultVersion, "--suite=./internal/...", "--dump="+t.TempDir())
		if round > 0 { // the first fills Go's cache
			row.Ours, row.Theirs = append(row.Ours, ours), append(row.Theirs, theirs)
		}
	}
	benchtest.Check(t, row)
}
