package lifecycle

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

// runIn runs kubetest in a directory below the sandbox's.
func (w world) runIn(dir string, args ...string) clitest.Outcome {
	w.t.Helper()
	if err := os.MkdirAll(w.Path(dir), 0o755); err != nil {
		w.t.Fatal(err)
	}
	return w.StartWith(func(cmd *exec.Cmd) { cmd.Dir = w.Path(dir) }, args...).Wait()
}

func TestThePhasesWorkAsSeparateCommands(t *testing.T) {
	w := newWorld(t,
		`ON_UP=sleep 600 & echo $! >"$KUBETEST_STATE_DIR/daemon"; echo $! >>"$CLOUD/../pids"`,
		`ON_DOWN=mkdir -p "$KUBECACHEDIR" && kill -0 "$(cat "$KUBETEST_STATE_DIR/daemon")" && note "$KUBETEST_OPTIONS"`)
	w.Write(".git/HEAD", "")
	w.runIn("a", "--deployment=stub", "--up", "--option", "size=big").Expect(0, "kubetest --down --cluster=")
	if path := strings.TrimSpace(w.runIn("b", "kubeconfig").Expect(0).Stdout); !exists(path) {
		t.Errorf("the kubeconfig %q does not exist", path)
	}
	w.runIn("c", "--test-cmd=stub-test").Expect(0)
	w.setenv("PATH=" + os.Getenv("PATH")) // the record remembers the plugin
	w.runIn("d", "--down").Expect(0)
	w.runIn("e", "--down").Expect(0, "nothing to remove")
	w.expectCalls(`up up-end test test-end logs logs-end logs logs-end down {"size":"big"} down-end`)
	w.assertNothingLeft()
}

func TestACommandMustBeAboutExactlyOneCluster(t *testing.T) {
	w := newWorld(t)
	w.Run("--test-cmd=stub-test").Expect(2, "no cluster is up")
	w.Run("--deployment=stub", "--up", "--cluster=a").Expect(0)
	w.Run("--deployment=stub", "--up", "--cluster=b").Expect(0)
	w.Run("--deployment=stub", "--up", "--down", "--cluster=a").Expect(2, "taken")
	w.Run("--down").Expect(2, "a (stub)", "b (stub)")
	w.Run("kubeconfig").Expect(2, "--cluster")
	w.Write("cloud/foreign", "")
	w.Run("--deployment=stub", "--down", "--cluster=foreign").Expect(0, "nothing to remove")
	w.expectCalls("up up-end up up-end")
}

func TestAClusterUnderTestIsNotRemoved(t *testing.T) {
	w := newWorld(t, "ON_TEST=note hanging; await gate")
	w.Run("--deployment=stub", "--up", "--cluster=busy").Expect(0)
	p := w.Start("--test-cmd=stub-test")
	w.awaitCall(p, "hanging")
	w.Expire("busy")
	w.Run("--down", "--cluster=busy").Expect(2, "another kubetest is using it")
	w.Run("sweep").Expect(0)
	w.Write("gate", "")
	p.Wait().Expect(0)
	if w.count("down") > 0 {
		t.Errorf("calls: %v", w.calls())
	}
}

// apiServer answers /version, counts its requests and returns a kubeconfig that leads to it.
func apiServer(t *testing.T, name string) (kubeconfig string, requests *atomic.Int32, stop func()) {
	requests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, `{"gitVersion": "v1.33.4"}`)
	}))
	t.Cleanup(server.Close)
	// A connection keeps the port from going to another server once this one has stopped.
	if held, err := net.Dial("tcp", server.Listener.Addr().String()); err == nil {
		t.Cleanup(func() { _ = held.Close() })
	}
	return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": %[1]q,
"clusters": [{"name": %[1]q, "cluster": {"server": %[2]q}}],
"contexts": [{"name": %[1]q, "context": {"cluster": %[1]q}}]}`, name, server.URL), requests, server.Close
}

func TestTheUsersKubeconfigIsNeverFallenBackOn(t *testing.T) {
	w := newWorld(t, `ON_TEST=cp "$KUBECONFIG" seen`)
	production, requests, _ := apiServer(t, "production")
	path := w.Write(".kube/config", production)
	w.setenv("HOME="+w.Dir, "KUBECONFIG="+path)

	w.Run(fullRun()...).Expect(0)
	if seen := w.Read("seen"); !strings.Contains(seen, "no-cluster-is-up") {
		t.Errorf("without an API, the test saw %q", seen)
	}
	w.setenv("HAS_API=true")
	w.Run(fullRun()...).Expect(3, "wrote no kubeconfig")
	w.setenv(`ON_UP=: >"$KUBECONFIG"`)
	w.Run(fullRun()...).Expect(3, "no current context")
	w.Run("--deployment=existing", "--test-cmd=stub-test").Expect(2, "--kubeconfig")
	if requests.Load() > 0 || w.count("test") != 1 || w.Read(path) != production {
		t.Errorf("production saw %d requests; calls: %v", requests.Load(), w.calls())
	}
}

func TestAnExistingClusterIsTestedThroughAPrivateCopy(t *testing.T) {
	w := newWorld(t, `ON_TEST=cp production mine; cp "$KUBECONFIG" seen`)
	staging, stagingRequests, _ := apiServer(t, "staging")
	production, productionRequests, _ := apiServer(t, "production")
	w.Write("mine", staging)
	w.Write("production", production)
	w.Run("--deployment=existing", "--kubeconfig=mine", "--test-cmd=stub-test").Expect(0)
	if !strings.Contains(w.Read("seen"), "staging") || stagingRequests.Load() == 0 || productionRequests.Load() > 0 {
		t.Errorf("staging saw %d requests and production %d; the test saw %s",
			stagingRequests.Load(), productionRequests.Load(), w.Read("seen"))
	}
	if version := w.Result("_artifacts").Metadata["server-version"]; version != "v1.33.4" {
		t.Errorf("the recorded server version is %q", version)
	}
	w.assertNothingLeft()
}

func TestEightRunsAtOnceDoNotCollide(t *testing.T) {
	w := newWorld(t, "PROW_JOB_ID=same", `ON_TEST=echo "$ARTIFACTS" >>dirs; note hanging; await gate`)
	w.setenv("HOME=" + w.Dir)
	w.Write(".kube/config.lock", "")
	var runs []*clitest.Process
	for range 8 {
		runs = append(runs, w.Start(fullRun()...))
	}
	runs[0].Await("all eight tests", func() bool { return w.count("hanging") == 8 })
	if clusters := w.cloud(); len(clusters) != 8 {
		t.Errorf("clusters: %v", clusters)
	}
	runs[0].SignalGroup(syscall.SIGINT)
	runs[0].Wait().Expect(130)
	w.Write("gate", "")
	said := strings.Count(runs[0].Output(), "another run is using")
	for _, p := range runs[1:] {
		said += strings.Count(p.Wait().Expect(0).Stderr, "another run is using")
	}
	ids := map[string]bool{}
	for dir := range strings.Lines(w.Read("dirs")) {
		ids[w.Result(filepath.Clean(strings.TrimSpace(dir))).Run.ID] = true
	}
	if len(ids) != 8 || said != 7 {
		t.Errorf("%d run directories, and %d runs said that theirs was another", len(ids), said)
	}
	w.assertNothingLeft()
}

func TestEveryMistakeIsListedBeforeAnythingIsCreated(t *testing.T) {
	w := newWorld(t)
	w.Run("--upp", "--deployment=stbu", "down", "--up", "--suite=builtin", "--focus=(", "--test-cmd=no-such-program", "--timeout=-1s").
		Expect(2, `did you mean "--up"`, `did you mean "stub"`, "did you mean --down", "--focus", "no-such-program", "cannot be negative")
	w.Run("--deployment=existing", "--up", "--kubeconfig=x", "--option", "contxt=a").Expect(2, `did you mean "context"`)
	w.Run(fullRun("--dry-run")...).Expect(0, "kubetest-deployer-stub up", "$ stub-test", "KUBETEST_CLUSTER=")
	if exists(w.Home) || exists(w.Path("_artifacts")) || len(w.calls()) > 0 {
		t.Errorf("something was created; calls: %v", w.calls())
	}
}

func TestWhatUpLeavesRunningLivesUntilDownAndNoLonger(t *testing.T) {
	w := newWorld(t, `ON_UP=env -i sleep 600 & echo $! >>pids
(await gate; head -c 1000000 /dev/zero && note printed; exec sleep 600) &`)
	w.Run("--deployment=stub", "--up").Expect(0)
	w.Write("gate", "")
	clitest.Eventually(t, "the daemon to print", func() bool { return w.count("printed") > 0 })
	w.Run("--down").Expect(0)
	w.assertNothingLeft()
}

func TestAFailureOnADeadClusterIsTheInfrastructures(t *testing.T) {
	t.Parallel()
	for name, tester := range map[string]string{"command": "--test-cmd=stub-test", "suite": suiteFlag(t)} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "ON_TEST=note hanging; await gate; exit 1")
			w.setenv("FAIL_AT=" + w.Path("gate"))
			kubeconfig, _, stop := apiServer(t, "doomed")
			p := w.Start("--deployment=existing", "--kubeconfig="+w.Write("mine", kubeconfig), "--test", tester)
			w.awaitCall(p, "hanging")
			stop()
			w.Write("gate", "")
			p.Wait().Expect(3, "connection refused")
		})
	}
}
