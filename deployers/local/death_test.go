package local_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/deployers/local"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/signals/proc"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func commandLine(pid int) string {
	line, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
	if err != nil {
		line, _ = exec.Command("ps", "-ww", "-o", "args=", "-p", strconv.Itoa(pid)).Output()
	}
	return string(line)
}

// pid returns the process of this cluster whose command line holds word, or 0.
func (f fixture) pid(t *testing.T, word string) int {
	for _, pid := range must(proc.Tagged(f.ref.ID))(t) {
		if strings.Contains(commandLine(pid), word) {
			return pid
		}
	}
	return 0
}

func (f fixture) deaths(t *testing.T) {
	watcher := deployertest.As[deployers.Watcher](t, f.deployer, f.ref)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	check(t, watcher.Watch(ended, f.ref))
	pid := f.pid(t, "kube-scheduler")
	if pid == 0 {
		t.Fatal("no scheduler runs")
	}
	check(t, syscall.Kill(pid, syscall.SIGKILL))
	if err := watcher.Watch(patient(t), f.ref); err == nil || !strings.Contains(err.Error(), "kube-scheduler: signal: killed") {
		t.Errorf("after the scheduler's death: %v", err)
	}
}

func (f fixture) orphaned(t *testing.T) {
	check(t, os.Rename(filepath.Join(f.ref.StateDir, "local"), filepath.Join(f.ref.StateDir, "gone")))
	clitest.Eventually(t, "the cluster's processes to end", func() bool { return len(must(proc.Tagged(f.ref.ID))(t)) == 0 })
}

// start runs Up in a state directory whose path is too long for a socket, and awkward in flags.
func start(t *testing.T, c deployertest.Config) (fixture, error) {
	f := fixture{deployer: c.Definition.New(deployertest.Host(t)), ref: deployers.Ref{
		Name:     "awkward",
		ID:       "awkward" + strconv.Itoa(os.Getpid()) + strings.ToLower(strings.NewReplacer("/", "", "_", "", "-", "").Replace(t.Name())),
		StateDir: filepath.Join(t.TempDir(), "a, b#%"+strings.Repeat("long", 40)),
		Options:  c.Options.WithDefaults(local.Definition().Options),
	}}
	check(t, os.Mkdir(f.ref.StateDir, 0o700))
	t.Cleanup(func() { check(t, f.deployer.Down(context.Background(), f.ref)) })
	_, err := f.deployer.Up(patient(t), f.ref, c.Spec)
	return f, err
}

func TestAComponentThatDiesFailsUpWithItsLastWords(t *testing.T) {
	t.Parallel()
	for _, component := range []string{"apiserver", "scheduler"} {
		t.Run(component, func(t *testing.T) {
			f, err := start(t, config(t, deployers.Options{component + "-flags": "--no-such-flag"}))
			if err == nil || !strings.Contains(err.Error(), "kube-"+component+": exit 1") ||
				!strings.Contains(err.Error(), "no-such-flag") {
				t.Errorf("Up: %v", err)
			}
			logs := t.TempDir()
			check(t, deployertest.As[deployers.LogCollector](t, f.deployer, f.ref).CollectLogs(t.Context(), f.ref, logs))
			must(os.Stat(filepath.Join(logs, "kube-"+component+".log")))(t)
			t.Run("and what is left stops when its state is deleted", f.orphaned)
		})
	}
}

// TestAClusterWithTheUsersSettings also has its API server lose the race for its first port.
func TestAClusterWithTheUsersSettings(t *testing.T) {
	t.Parallel()
	c := config(t, usersOptions(t))
	loser := filepath.Join(t.TempDir(), "loser")
	script := "#!/bin/sh\nif mkdir \"$0.lost\"; then echo 'bind: address already in use'; exit 1; fi\n" +
		"exec '" + c.Spec.Binaries["kube-apiserver"] + "' \"$@\"\n"
	syscall.ForkLock.RLock() // a fork that inherited the open file would make it busy
	err := os.WriteFile(loser, []byte(script), 0o755)
	syscall.ForkLock.RUnlock()
	check(t, err)
	c.Spec.Binaries["kube-apiserver"] = loser
	f, err := start(t, c)
	check(t, err)
	must(os.Stat(loser + ".lost"))(t)
	f.client = must(kube.Client(f.ref.Kubeconfig()))(t)
	t.Run("their tokens work beside ours", f.usersTokens)
	t.Run("their scheduler profile applies", f.usersProfile)
	t.Run("a controller that is off does nothing", f.disabledController)
	t.Run("a dead daemon is reported", f.deadDaemon)
}

func (f fixture) deadDaemon(t *testing.T) {
	pid := f.pid(t, "job.json")
	if pid == 0 {
		t.Fatal("no daemon runs")
	}
	check(t, syscall.Kill(pid, syscall.SIGKILL))
	for _, err := range []error{
		deployertest.As[deployers.Watcher](t, f.deployer, f.ref).Watch(patient(t), f.ref),
		deployertest.As[deployers.Resizer](t, f.deployer, f.ref).Resize(t.Context(), f.ref, 1),
	} {
		if err == nil || !strings.Contains(err.Error(), "has died") {
			t.Errorf("after the daemon's death: %v", err)
		}
	}
}
