//go:build testbed

// Package volumes_test runs the shared-volume specs on real nodes. Start it with hack/testbed/run.
package volumes_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
)

const (
	selection = "--label-filter=Feature:SharedVolumes"
	twoNodes  = "--focus=two nodes"
)

// expect checks that count specs have a status, each with text in its message.
func expect(t *testing.T, result events.Result, count int, status events.Status, text string) {
	t.Helper()
	for _, spec := range result.Specs {
		if spec.Status == status && strings.Contains(spec.Message, text) {
			count--
		}
	}
	if count != 0 {
		t.Errorf("the number of %s specs with %q is off by %d: %+v", status, text, -count, result.Specs)
	}
}

func TestSharedVolumesOnKind(t *testing.T) {
	s := clitest.New(t)
	s.Run("--deployment=kind", "--cluster=nfs", "--up", "--dump=up").Expect(0)
	defer func() { s.Run("--down", "--dump=down").Expect(0) }()
	test := func(dump string, code int, args ...string) events.Result {
		t.Helper()
		s.Run(append(args, "--test", "--dump="+dump)...).Expect(code)
		return s.Result(dump)
	}
	removeHelper := func(node string) {
		if output, err := exec.Command(clitest.Engine(), "exec", node, "rm", "/usr/sbin/mount.nfs").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}

	expect(t, test("sound", 0, selection), 6, events.Passed, "")

	env := s.Env
	s.Env = append(s.Env, "KUBETEST_NFS_EXPORT=/tmp")
	expect(t, test("wrong-directory", 1, selection), 5, events.Failed, "the volume lacks the server's file")
	s.Env = env

	removeHelper("nfs-worker2")
	expect(t, test("one-helper", 1, selection, twoNodes), 1, events.Failed, "nfs-worker can mount NFS, but nfs-worker2 cannot")
	// What mount says depends on whether the kernel knows NFS.
	if !regexp.MustCompile("helper program|unknown filesystem type").MatchString(s.Read("one-helper/report.html")) {
		t.Error("the report does not name the cause")
	}

	removeHelper("nfs-worker")
	expect(t, test("no-helper", 1, selection, twoNodes), 1, events.Skipped, "needs nodes that can mount NFS, and the FailedMount event")
}

func TestSharedVolumesAreSkippedOnLocalUnlikeKind(t *testing.T) {
	s := clitest.New(t)
	s.Run("--up", "--test", "--down", selection).Expect(1)
	expect(t, s.Result("_artifacts"), 6, events.Skipped, "needs real Containers")
}
