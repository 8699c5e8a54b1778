//go:build bench

// Package baseline measures kubetest against an earlier release of itself. See docs/performance.md.
package baseline

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/benchtest"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func row(work string, atMost float64) benchtest.Row {
	return benchtest.Row{Work: work, Peer: benchtest.BaselineCommit, AtMost: atMost}
}

func seconds(s *clitest.Sandbox, args ...string) float64 {
	began := time.Now()
	s.Run(args...).Expect(0)
	return time.Since(began).Seconds()
}

// warm fills the cache that a binary shares between its runs, and returns the binary.
func warm(t *testing.T, binary string) string {
	clitest.NewFor(t, binary).Run("--up", "--down", "--test-cmd=true").Expect(0)
	return binary
}

func TestTheDefaultRun(t *testing.T) {
	passed := map[string][]string{}
	with := func(binary string) func(*testing.T) float64 {
		return func(t *testing.T) float64 {
			s := clitest.NewFor(t, binary)
			took := seconds(s, "--up", "--test", "--down")
			for _, spec := range s.Result("_artifacts").Specs {
				if spec.Status == events.Passed {
					passed[binary] = append(passed[binary], spec.Name)
				}
			}
			return took
		}
	}
	ours, theirs := warm(t, clitest.Binary(t)), warm(t, benchtest.Baseline(t))
	benchtest.Compare(t, row("seconds for the default --up --test --down", 0.65), 5, with(ours), with(theirs))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(passed[theirs]))) {
		if !slices.Contains(passed[ours], name) {
			t.Errorf("our run lacks the spec %q", name)
		}
	}
}

func TestOnePodFromASpare(t *testing.T) {
	const script = "#!/bin/sh -e\ntest -s \"$KUBECONFIG\"\nkubectl run one --image=pause\nkubectl wait --for=condition=Ready pod/one\n"
	args := []string{"--up", "--down", "--test-cmd=./one-pod.sh"}
	ours, theirs := warm(t, clitest.Binary(t)), warm(t, benchtest.Baseline(t))
	benchtest.Compare(t, row("seconds for a run that starts one pod, from a spare", 0.25), 7, func(t *testing.T) float64 {
		s := clitest.NewFor(t, ours)
		s.Write("one-pod.sh", script)
		s.Run(append(args, "--spare")...).Expect(0)
		benchtest.AwaitSpare(t, s)
		defer s.Run("--down", "--all")
		return seconds(s, append(args, "--spare")...)
	}, func(t *testing.T) float64 {
		s := clitest.NewFor(t, theirs)
		s.Write("one-pod.sh", script)
		return seconds(s, args...)
	})
}

func TestARunThatDoesNothing(t *testing.T) {
	with := func(binary string) func(*testing.T) float64 {
		return func(t *testing.T) float64 {
			s := clitest.NewFor(t, binary)
			s.Write(s.Bin+"/kubetest-deployer-noop", `#!/bin/sh
[ "$1" != describe ] || echo '{"protocol": 1, "verbs": ["up", "down"], "kubeconfig": false}'
`)
			return 1000 * seconds(s, "--deployment=noop", "--up", "--test-cmd=true", "--down")
		}
	}
	benchtest.Compare(t, row("milliseconds for an up, test and down that do nothing", 0.6), 21, with(clitest.Binary(t)), with(benchtest.Baseline(t)))
}

// build compiles kubetest with an empty build cache, and returns the CPU-seconds and the binary's megabytes.
func build(t *testing.T, dir string) (cpu, size []float64) {
	binary := filepath.Join(t.TempDir(), "kubetest")
	var cmd *exec.Cmd
	for _, args := range [][]string{{"mod", "download"}, {"build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, "./kubetest"}} {
		cmd = exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOCACHE="+t.TempDir())
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", cmd, err, output)
		}
	}
	info, err := os.Stat(binary)
	if err != nil {
		t.Fatal(err)
	}
	return []float64{(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()}, []float64{float64(info.Size()) / 1e6}
}

func TestTheColdBuild(t *testing.T) {
	cpu, size := row("CPU-seconds of a cold build", 0.75), row("megabytes of the binary", 1)
	cpu.Ours, size.Ours = build(t, clitest.Root(t))
	cpu.Theirs, size.Theirs = build(t, benchtest.BaselineSource(t))
	benchtest.Check(t, cpu)
	benchtest.Check(t, size)
}
