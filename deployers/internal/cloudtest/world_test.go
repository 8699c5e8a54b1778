package cloudtest

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/aws"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/deployers/gce"
	"github.com/kubetest/kubetest/deployers/gke"
	"github.com/kubetest/kubetest/deployers/local"
	"github.com/kubetest/kubetest/testutil/clitest"
	"github.com/kubetest/kubetest/testutil/fakecloud"
)

func TestMain(m *testing.M) {
	fence := fakecloud.NewFence()
	environ := fence.Env(os.Environ())
	os.Clearenv()
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value) //nolint:forbidigo // the SDKs read the process's environment
	}
	transport := http.DefaultTransport.(*http.Transport)
	transport.DialContext, transport.MaxIdleConnsPerHost = fence.Dial, 32
	code := deployertest.Main(m, slices.Concat(gke.Definition().Roles, local.Definition().Roles)...)
	if attempts := fence.Attempts(); len(attempts) > 0 {
		fmt.Fprintln(os.Stderr, "FAIL: something tried to reach", attempts)
		code = 1
	}
	os.Exit(code)
}

// world is a deployer and the fake that it talks to.
type world struct {
	definition deployers.Definition
	options    deployers.Options
	spec       deployers.Spec
	expires    time.Time
	zones      []string // the default ones
	fake       fakecloud.Cloud
	google     *fakecloud.Google
	guests     *fakecloud.Simulation

	mu      sync.Mutex
	log     strings.Builder
	secrets []string
}

var everyCloud = []string{"gce", "gke", "aws"}

func newWorld(t *testing.T, name string) *world {
	w := &world{
		guests: fakecloud.Simulate(t), expires: time.Now().Add(24 * time.Hour).Truncate(time.Second).UTC(),
		spec: deployers.Spec{Nodes: 2, Version: clitest.DefaultVersion, ReleaseURL: "https://release.invalid/it's $(here)"},
	}
	if name == "aws" {
		fake := fakecloud.NewAWS(t, w.guests)
		w.definition, w.fake, w.zones = aws.Definition(), fake, []string{"us-east-1a", "us-east-1b", "us-east-1c"}
		w.options = deployers.Options{"endpoint": fake.URL}
	} else {
		w.google = fakecloud.NewGoogle(t, w.guests)
		w.definition, w.fake, w.zones = gce.Definition(), w.google, []string{"us-central1-a", "us-central1-b", "us-central1-c"}
		w.options = deployers.Options{"endpoint": w.google.URL, "project": fakecloud.Project, "service-account": w.google.KeyFile}
		if name == "gke" {
			w.definition = gke.Definition()
		} else {
			w.options["master-service-account"] = fakecloud.ClusterAccount
		}
	}
	w.options["poll-interval"] = "1ms"
	return w
}

// inEach runs a test in a new world of each of the named deployers.
func inEach(t *testing.T, names []string, test func(*testing.T, *world)) {
	t.Parallel()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newWorld(t, name))
		})
	}
}

func (w *world) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log.Write(p)
}

func (w *world) deployer() deployers.Deployer {
	return w.definition.New(deployers.Host{Log: slog.New(slog.NewTextHandler(w, nil)), Output: w, Redact: func(secret string) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.secrets = append(w.secrets, secret)
	}})
}

func (w *world) ref(t *testing.T, id string) deployers.Ref {
	return deployers.Ref{
		Deployment: w.definition.Name, Name: "My.Cluster_" + id, ID: id, StateDir: t.TempDir(),
		Expires: w.expires, Options: maps.Clone(w.options).WithDefaults(w.definition.Options),
	}
}

// bounded turns a hang into a message.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func (w *world) up(t *testing.T, id string) deployers.Ref {
	t.Helper()
	ref := w.ref(t, id)
	if _, err := w.deployer().Up(bounded(t), ref, w.spec); err != nil {
		t.Fatalf("Up: %v", err)
	}
	return ref
}

// bystander brings up another cluster, whose ID starts as the tests' own does, and returns all that exists then.
func (w *world) bystander(t *testing.T) []string {
	t.Helper()
	w.up(t, "subject2")
	w.fake.Litter("kt-subject2")
	return w.fake.Inventory()
}

// downTo takes a cluster down without its state directory, and checks that exactly want remains.
func (w *world) downTo(t *testing.T, ref deployers.Ref, want []string) {
	t.Helper()
	w.fake.Intercept(nil)
	ref.StateDir = t.TempDir()
	if err := w.deployer().Down(bounded(t), ref); err != nil {
		t.Fatalf("Down: %v", err)
	}
	if diff := cmp.Diff(want, w.fake.Inventory()); diff != "" {
		t.Fatalf("after Down (-harmed +left):\n%s", diff)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
