package prow

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kubetest/kubetest/testutil/boskostest"
	"github.com/kubetest/kubetest/testutil/buckettest"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func TestFailuresKeepTheirClassAndStillTearDown(t *testing.T) {
	for name, c := range map[string]struct {
		script, hook string
		code         int
		steps        []string
	}{
		"Up fails":       {"e2e-up.sh", "exit 1", 3, []string{"Up!", "Test?", "DumpClusterLogs (--up failed)", "TearDown"}},
		"IsUp fails":     {"e2e-status.sh", "exit 1", 3, []string{"IsUp!", "Test?", "TearDown"}},
		"the tests fail": {"ginkgo-e2e.sh", "exit 1", 1, []string{"Test!", "DumpClusterLogs", "TearDown", "Timeout"}},
		"no spec runs": {
			"ginkgo-e2e.sh", `echo '<testsuite><testcase name="a"><skipped/></testcase></testsuite>' >"$ARTIFACTS/junit_01.xml"`,
			1, []string{"Test!"},
		},
		"a disk is leaked": {
			"list-resources.sh", `echo "[ disks ]"; [[ ! -s $KUBECONFIG ]] || echo disk-1`,
			4, []string{"Test", "TearDown", "diffResources!"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.enterCheckout()
			w.hook(c.script, c.hook)
			w.Run(job("--up", "--test", "--down", "--check-leaked-resources", "--option=settle-time=0s")...).Expect(c.code)
			w.expectSteps(c.steps...)
			if n := len(w.calls("e2e-down.sh")); n != 2 {
				t.Errorf("e2e-down.sh ran %d times, want once before and once after", n)
			}
			w.AssertClean()
		})
	}
}

func TestATimeoutHasItsOwnRow(t *testing.T) {
	w := newWorld(t)
	w.enterCheckout()
	w.hook("ginkgo-e2e.sh", "sleep 600")
	w.Run(job("--up", "--test", "--down", "--timeout=1s", "--dump-timeout=5m")...).Expect(124)
	w.expectSteps("Timeout!")
	w.AssertClean()
}

func TestOutsideATreeNothingIsTried(t *testing.T) {
	w := newWorld(t)
	w.Run(job("--up", "--test", "--down")...).Expect(3, "e2e-up.sh", "add --extract or --build")
	if calls := w.calls(""); len(calls) > 0 {
		t.Errorf("%s was called", calls[0].name)
	}
	w.AssertClean()
}

func TestTheGuardianRemovesAKilledJobsClusters(t *testing.T) {
	w := newWorld(t)
	w.enterCheckout()
	pool := boskostest.New(t, "gce-project", "leased-1")
	w.hook("ginkgo-e2e.sh", "touch testing; sleep 600")
	p := w.Start(job("--gcp-project=", "--option=boskos-url="+pool.URL, "--up", "--down", "--kubemark")...)
	p.Await("the test", func() bool { _, err := os.Stat(w.Path("testing")); return err == nil })
	w.forget()
	p.Signal(syscall.SIGKILL)
	clitest.Eventually(t, "the guardian's end", func() bool { return len(w.Processes()) == 0 })

	w.expectScripts("log-dump", "log-dump", "stop-kubemark", "stop-kubemark", "e2e-down") // the cluster's logs, kubemark's cleanups, Down
	w.last("log-dump.sh").expectEnv("KUBEMARK_MASTER_NAME=e2e-test-prow-kubemark-master")
	w.last("e2e-down.sh").expectEnv("PROJECT=leased-1")
	if got := pool.Resource("leased-1"); got.State != "dirty" {
		t.Errorf("the project was not given back: %+v", got)
	}
	w.AssertClean()
}

func TestDownFromElsewhereUsesTheVariablesOfUp(t *testing.T) {
	w := newWorld(t)
	w.enterCheckout()
	with := func(dir string, env ...string) func(*exec.Cmd) {
		return func(cmd *exec.Cmd) { cmd.Dir, cmd.Env = dir, append(env, cmd.Env...) }
	}
	w.StartWith(with(w.Dir, "KUBE_GCE_INSTANCE_PREFIX=ours", "API_TOKEN=hunter2-hunter2"), job("--up")...).Wait().Expect(0)
	if strings.Contains(w.Read(w.Home+"/clusters/c1/state/scripts.json"), "hunter2") {
		t.Error("a token was saved")
	}
	w.Run(job("--up")...).Expect(2, "the name c1 is taken") // its TearDown Previous would miss the machines of "ours"

	w.StartWith(with(t.TempDir()), "--test", "--cluster=c1").Wait().Expect(0)
	w.last("ginkgo-e2e.sh").expectDir(w.Dir).expectEnv("PROJECT=p1")
	w.StartWith(with(t.TempDir(), "KUBE_GCE_INSTANCE_PREFIX=theirs", "NODE_TAG=theirs", "PROJECT=theirs"),
		"--down", "--cluster=c1").Wait().Expect(0)
	w.last("e2e-down.sh").expectDir(w.Dir).expectEnv("KUBE_GCE_INSTANCE_PREFIX=ours", "NODE_TAG=", "PROJECT=p1")
	w.AssertClean()
}

func TestAClusterThatCouldNotBeReplacedStaysInTheLedger(t *testing.T) {
	w := newWorld(t)
	w.enterCheckout()
	w.Run(job("--up")...).Expect(0)

	w.StartWith(func(cmd *exec.Cmd) { cmd.Dir = t.TempDir() }, job("--up")...).Wait().Expect(3, "e2e-down.sh")
	w.hook("e2e-down.sh", "exit 1")
	w.Run(job("--up")...).Expect(3)
	w.Run("clusters").Expect(0, "c1", "kept")

	w.hook("e2e-down.sh", "true")
	w.forget()
	w.Run(job("--up", "--down", "--skip-dump-cluster-logs")...).Expect(0)
	w.expectScripts("e2e-down", "e2e-up", "e2e-down")
	w.AssertClean()
}

func TestDownAloneRemovesAClusterThatAnotherMachineMade(t *testing.T) {
	w := newWorld(t)
	w.enterCheckout()
	w.Run(job("--down", "--skip-dump-cluster-logs")...).Expect(0)
	w.expectScripts("e2e-down")
	w.AssertClean()
}

func TestSoak(t *testing.T) {
	for name, c := range map[string]struct {
		made string
		ups  int
	}{
		"young":   {"2001-01-01T00:00:00.000-08:00\n" + time.Now().Format(time.RFC3339), 0},
		"old":     {"2001-01-01T00:00:00.000-08:00", 1},
		"absent":  {"", 1},
		"unknown": {"yesterday", 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.enterCheckout()
			w.Env = append(w.Env, "GROUPS_MADE="+c.made)
			w.Run(job("--soak", "--test")...).Expect(0)
			if ups := len(w.calls("e2e-up.sh")); ups != c.ups || len(w.calls("ginkgo-e2e.sh")) != 1 {
				t.Fatalf("%d ups, want %d; steps %q", ups, c.ups, w.steps())
			}
			if name == "old" { // the ledger now knows the cluster's age
				w.forget()
				w.Run(job("--soak", "--test")...).Expect(0)
				w.Run(job("--soak", "--test", "--soak-duration=1ms")...).Expect(0)
				w.expectScripts("e2e-status", "ginkgo-e2e", "log-dump", "e2e-down", "e2e-up", "e2e-status", "ginkgo-e2e", "log-dump")
			}
		})
	}
}

func TestSaveOnOneMachineAndLoadOnAnother(t *testing.T) {
	w := newWorld(t)
	w.Env = append(w.Env, "STORAGE_EMULATOR_HOST="+buckettest.New(t).URL)
	save := "--save=gs://" + buckettest.Bucket + "/soak"
	w.hook("e2e-up.sh", `printf 'apiVersion: v1\nkind: Config\ncurrent-context: saved\n' >"$KUBECONFIG"`)
	w.hook("ginkgo-e2e.sh", `grep saved "$KUBECONFIG"`)
	w.Run(job("--up", "--extract=ci/k8s-stable1", save)...).Expect(0)

	w.StartWith(func(cmd *exec.Cmd) { cmd.Dir, cmd.Env = t.TempDir(), append(cmd.Env, "KUBETEST_HOME="+t.TempDir()) },
		job("--test", "--extract=ci/latest", save)...).Wait().Expect(0)
	w.last("ginkgo-e2e.sh").expectEnv("KUBERNETES_RELEASE=" + older)
}

func TestADryRunShowsCommandsAndTouchesNothing(t *testing.T) {
	w := newWorld(t)
	pool := boskostest.New(t, "gce-project", "leased-1")
	w.Run(job("--dry-run", "--gcp-project=", "--option=boskos-url="+pool.URL, "--up", "--test", "--down", "--extract=ci/latest", "--soak",
		"--check-leaked-resources", "--gcp-nodes=3", "--image-family=f", "--image-project=p",
		`--test_args=--ginkgo.focus=\[A\]`)...).Expect(0,
		"gcloud auth activate-service-account", "&& ./hack/e2e-internal/e2e-up.sh", "./cluster/gce/list-resources.sh",
		"PROJECT=<leased>", "NUM_NODES=3",
		"./hack/ginkgo-e2e.sh --report-dir="+w.Path("out")+` --disable-log-dump=true `+
			`--cluster-ip-range=10.64.0.0/14 '--ginkgo.focus=\[A\]'`)
	for _, dir := range []string{w.Home, w.root + "/cache", w.Path("out"), w.Path("kubernetes")} {
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s was created", dir)
		}
	}
	if len(w.calls(""))+len(pool.Calls()) > 0 {
		t.Errorf("calls: %v, %v", w.calls(""), pool.Calls())
	}
}

func TestTheGuardianRunsThePostTestCommand(t *testing.T) {
	w := newWorld(t)
	w.enterCheckout()
	w.hook("ginkgo-e2e.sh", "touch testing; sleep 600")
	p := w.Start(job("--up", "--test", "--down", "--post-test-cmd=touch after")...)
	p.Await("the test", func() bool { _, err := os.Stat(w.Path("testing")); return err == nil })
	p.Signal(syscall.SIGKILL)
	clitest.Eventually(t, "the guardian's end", func() bool { return len(w.Processes()) == 0 })
	if _, err := os.Stat(w.Path("after")); err != nil {
		t.Error(err)
	}
}

func TestAKeptClustersLeaseIsRenewedUntilDown(t *testing.T) {
	w := newWorld(t)
	w.enterCheckout()
	pool := boskostest.New(t, "gce-project", "leased-1")
	w.Run(job("--gcp-project=", "--option=boskos-url="+pool.URL, "--option=boskos-heartbeat=1s", "--up")...).Expect(0)
	before := len(pool.Calls())
	clitest.Eventually(t, "two renewals", func() bool { return len(pool.Calls()) >= before+2 })
	w.Run("--down").Expect(0)
	if got := pool.Resource("leased-1"); got.State != "dirty" {
		t.Errorf("the project was not given back: %+v", got)
	}
	w.AssertClean()
}
