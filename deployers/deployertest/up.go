// Package deployertest holds the contract test that every deployer passes, and
// brings up clusters for the tests of deployers and add-ons.
package deployertest

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/signals/proc"
)

// patience bounds Up and Down. It only turns a hang into a message.
const patience = 8 * time.Minute

// Config says which cluster a test wants.
type Config struct {
	Definition deployers.Definition
	// Options get the Definition's defaults.
	Options deployers.Options
	// Spec must hold the Binaries that the deployer asks for.
	Spec deployers.Spec
	// Env is added to the Host's environment.
	Env []string

	// Borrowed says that the deployer only uses a cluster, which must outlive Down.
	Borrowed bool
	// Use, if set, is given the cluster that Run brings up, for tests of your own before it goes down.
	Use func(t *testing.T, ref deployers.Ref, deployer deployers.Deployer)
	// Gone, if set, is called by Run after each Down, to check that nothing of ref remains.
	Gone func(t *testing.T, ref deployers.Ref)
}

// Main is the body of a TestMain. It lets the test binary play the roles that
// the deployer re-executes it for, and returns the exit code.
func Main(m *testing.M, roles ...proc.Role) int {
	if code, handled := proc.Dispatch(os.Args, roles...); handled {
		return code
	}
	return m.Run()
}

// Host returns a Host that logs to the test.
func Host(t testing.TB) deployers.Host {
	output := t.Output()
	return deployers.Host{
		Log:    slog.New(slog.NewTextHandler(output, &slog.HandlerOptions{Level: slog.LevelDebug})),
		Output: output,
		Env:    slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "KUBECONFIG=") }),
		Redact: func(string) {},
	}
}

// Up brings up a cluster, which goes down when the test ends.
func Up(t testing.TB, c Config) (deployers.Ref, deployers.Cluster, deployers.Deployer) {
	t.Helper()
	ref, deployer := c.newRef(t), c.deployer(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	cluster, err := deployer.Up(ctx, ref, c.Spec)
	if err != nil {
		t.Fatalf("Up: %v", err)
	}
	return ref, cluster, deployer
}

// As is deployers.As for an interface that the deployer must have.
func As[T any](t testing.TB, deployer deployers.Deployer, ref deployers.Ref) T {
	t.Helper()
	able, ok := deployers.As[T](deployer, ref)
	if !ok {
		t.Fatalf("the deployer %s is no %s", ref.Deployment, reflect.TypeFor[T]())
	}
	return able
}

func (c Config) host(t testing.TB) deployers.Host {
	host := Host(t)
	host.Env = append(host.Env, c.Env...)
	return host
}

func (c Config) deployer(t testing.TB) deployers.Deployer { return c.Definition.New(c.host(t)) }

// newRef returns a fresh Ref, whose cluster and processes are removed when the test ends.
func (c Config) newRef(t testing.TB) deployers.Ref {
	id := strings.ToLower(rand.Text()[:12])
	ref := deployers.Ref{
		Deployment: c.Definition.Name, Name: "test-" + id[:6], ID: id, StateDir: t.TempDir(),
		Expires: time.Now().Add(time.Hour).UTC().Truncate(time.Second),
		Options: c.Options.WithDefaults(c.Definition.Options),
	}
	if err := os.Chmod(ref.StateDir, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if err := c.deployer(t).Down(ctx, ref); err != nil {
			t.Errorf("Down: %v", err)
		}
		if err := proc.Reap(ctx, ref.ID); err != nil {
			t.Error(err)
		}
	})
	return ref
}
