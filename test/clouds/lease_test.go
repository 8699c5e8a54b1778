package clouds

import (
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kubetest/kubetest/testutil/boskostest"
	"github.com/kubetest/kubetest/testutil/clitest"
	"github.com/kubetest/kubetest/testutil/fakecloud"
)

// leased returns a world whose project comes from Boskos, and the flags that say so.
func leased(t *testing.T, words ...string) (*world, *boskostest.Server, []string) {
	t.Parallel()
	w, pool := newWorld(t, "gce", fakecloud.Simulate(t)), boskostest.New(t, "gce-project", fakecloud.Project)
	return w, pool, append(append(words, w.flags...), "--nodes=1", "--option=boskos-url="+pool.URL, "--option=boskos-heartbeat=50ms")
}

func assertReleasedOnce(t *testing.T, pool *boskostest.Server) {
	t.Helper()
	calls := pool.Calls()
	releases := slices.DeleteFunc(pool.Calls(), func(c boskostest.Call) bool { return c.Verb != "release" })
	// A heartbeat that the runner abandoned in flight can still arrive after the release.
	if pool.Resource(fakecloud.Project).State != "dirty" || len(releases) != 1 || pool.Count("update", http.StatusUnauthorized) > 1 {
		t.Errorf("the project is %+v after %v", pool.Resource(fakecloud.Project), calls)
	}
}

func TestHeartbeatsOutlastTheLogDumpAndDown(t *testing.T) {
	w, pool, args := leased(t, "--up", "--down", "--test-cmd=false")
	pool.Fail("update", 2)
	// The last console, and the last deletion, each take as long as three more beats.
	w.fake.Intercept(func(call string) fakecloud.Fault {
		if strings.Contains(call, "node-1/serialPort") || strings.HasPrefix(call, "DELETE") && strings.Contains(call, "/networks/") {
			beats := pool.Count("update", http.StatusOK)
			clitest.Eventually(t, "heartbeats during "+call, func() bool { return pool.Count("update", http.StatusOK) >= beats+3 })
		}
		return fakecloud.Serve
	})
	w.Run(args...).Expect(1)
	if pool.Count("update", http.StatusInternalServerError) != 2 {
		t.Errorf("the blip did not happen: %v", pool.Calls())
	}
	assertReleasedOnce(t, pool)
	w.assertEmpty()
}

func TestSeparateCommandsKeepTheLease(t *testing.T) {
	w, pool, args := leased(t, "--up")
	w.Run(args...).Expect(0)
	awaitBeats := func() {
		beats := pool.Count("update", http.StatusOK)
		clitest.Eventually(t, "heartbeats while no command runs", func() bool { return pool.Count("update", http.StatusOK) >= beats+3 })
	}
	awaitBeats()
	w.Run("--test-cmd=true").Expect(0)
	awaitBeats()
	w.Run("--down").Expect(0)
	assertReleasedOnce(t, pool)
	w.assertEmpty()
}

func TestNothingIsDeletedOnceTheLeaseIsLost(t *testing.T) {
	for name, lose := range map[string]func(w *world, args []string, takeOver func()){
		"during the tests": func(w *world, args []string, takeOver func()) {
			run := w.Start(append(args, "--down", "--test-cmd="+w.Write("test", "#!/bin/sh\necho yes >testing; exec sleep 600\n"))...)
			run.Await("the test", func() bool { return w.Read("testing") != "" })
			takeOver()
			run.Wait().Expect(3, "the lease is lost")
		},
		"between commands": func(w *world, args []string, takeOver func()) {
			w.Run(args...).Expect(0)
			takeOver()
			w.Run("--down").Expect(3, "the lease is lost")
		},
		"before a sweep": func(w *world, args []string, takeOver func()) {
			w.Run(args...).Expect(0)
			takeOver()
			clitest.Eventually(w.t, "the keeper to give up", func() bool { return len(w.Processes()) == 0 })
			w.Expire(w.Clusters()[0])
			w.Run("sweep").Expect(0, "the lease is lost")
		},
		"as the runner is killed": func(w *world, args []string, takeOver func()) {
			script := w.Write("test", "#!/bin/sh\necho yes >testing; exec sleep 600\n")
			run := w.Start(append(args, "--down", "--option=boskos-heartbeat=1h", "--test-cmd="+script)...)
			run.Await("the test", func() bool { return w.Read("testing") != "" })
			takeOver()
			run.Signal(syscall.SIGKILL)
			run.Wait()
			clitest.Eventually(w.t, "the guardian to finish", func() bool { return len(w.Processes()) == 0 })
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, pool, args := leased(t, "--up")
			lose(w, args, func() { pool.Set(fakecloud.Project, "busy", "the next job") })
			got := pool.Resource(fakecloud.Project)
			if w.deletions() > 0 || got.Owner != "the next job" || pool.Count("update", http.StatusUnauthorized) == 0 {
				t.Errorf("%d deletions; the project is %+v after %v", w.deletions(), got, pool.Calls())
			}
		})
	}
}

func TestAWSKeepsItsLeasedKeyBetweenCommands(t *testing.T) {
	t.Parallel()
	w, pool := newWorld(t, "aws", fakecloud.Simulate(t)), boskostest.New(t, "aws-account", fakecloud.Project)
	pool.UserData = map[string]string{"access-key-id": fakecloud.OtherAccessKey, "secret-access-key": "the lent secret"}
	w.Env = append(w.Env, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=")
	w.Run(w.args("--up", "--option=boskos-url="+pool.URL)...).Expect(0)
	w.Run("--down").Expect(0)
	assertReleasedOnce(t, pool)
	w.assertEmpty()
}
