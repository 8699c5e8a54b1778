package clouds

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kubetest/kubetest/testutil/clitest"
	"github.com/kubetest/kubetest/testutil/fakecloud"
)

// world is a user's machine, and a fake cloud that is all it can reach.
type world struct {
	*clitest.Sandbox
	t      *testing.T
	fence  *fakecloud.Fence
	fake   fakecloud.Cloud
	google *fakecloud.Google
	aws    *fakecloud.AWS
	// flags choose the deployer and the fake. They name no project.
	flags  []string
	before []string
}

func newWorld(t *testing.T, deployment string, guests fakecloud.Guests) *world {
	w := &world{t: t, fence: fakecloud.NewFence(), flags: []string{"--deployment=" + deployment, "--option=poll-interval=5ms"}}
	t.Cleanup(func() {
		if w.fence.Close(); len(w.fence.Attempts()) > 0 {
			t.Errorf("kubetest tried to reach %v", w.fence.Attempts())
		}
	})
	if deployment == "aws" {
		w.aws = fakecloud.NewAWS(t, guests)
		w.fake, w.Sandbox = w.aws, w.newMachine()
		w.Env = append(w.Env, "AWS_ENDPOINT_URL="+w.aws.URL)
	} else {
		w.google = fakecloud.NewGoogle(t, guests)
		w.fake, w.Sandbox = w.google, w.newMachine()
		w.Env = append(w.Env, "GOOGLE_APPLICATION_CREDENTIALS="+w.google.KeyFile)
		w.flags = append(w.flags, "--option=endpoint="+w.google.URL)
	}
	w.before = w.fake.Inventory()
	return w
}

func (w *world) newMachine() *clitest.Sandbox {
	s := clitest.New(w.t)
	s.Env = append(w.fence.Env(s.Env), "KUBETEST_RELEASE_URL=http://127.0.0.1:1")
	return s
}

// args returns a command line for the fake's project.
func (w *world) args(words ...string) []string {
	if w.google != nil {
		words = append(words, "--option=project="+fakecloud.Project)
	}
	return append(words, w.flags...)
}

func (w *world) assertEmpty() {
	w.t.Helper()
	if diff := cmp.Diff(w.before, w.fake.Inventory()); diff != "" {
		w.t.Errorf("the cloud is not as it was (-harmed +left):\n%s", diff)
	}
	w.AssertClean()
}

// deletions counts the deleting calls so far.
func (w *world) deletions() int {
	return len(slices.DeleteFunc(w.fake.Calls(), func(call string) bool { return !strings.HasPrefix(call, "DELETE") }))
}

func inEach(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	for _, deployment := range []string{"gce", "gke", "aws"} {
		t.Run(deployment, func(t *testing.T) {
			t.Parallel()
			test(t, newWorld(t, deployment, fakecloud.Simulate(t)))
		})
	}
}
