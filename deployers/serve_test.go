package deployers

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kubetest/kubetest/deployers/control"
)

type resizer struct{ sizes chan<- int }

func (r resizer) Resize(_ context.Context, ref Ref, nodes int) error {
	if nodes > 10 {
		return errors.New("no quota for " + ref.Name)
	}
	r.sizes <- nodes
	return nil
}

func TestASuiteReachesAbilitiesOverTheSocket(t *testing.T) {
	dir, err := os.MkdirTemp("", "kt") // t.TempDir is too long for a socket on macOS
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	sizes := make(chan int, 1)
	cluster := Cluster{Timeouts: control.Timeouts{control.PodStart: time.Second}}
	server, err := control.Serve(t.Context(), dir, "test", Handler(Ref{Name: "dev"}, cluster, struct{}{}, resizer{sizes}))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	client := control.NewClient(server.Socket())

	info, err := client.Info(t.Context())
	if err != nil || info.Cluster != "dev" || info.Timeouts[control.PodStart] != time.Second || info.Timeouts[control.DiskDetach] != 10*time.Minute {
		t.Errorf("Info: %+v, %v", info, err)
	}
	if err := client.Resize(t.Context(), 5); err != nil || <-sizes != 5 {
		t.Errorf("Resize: %v", err)
	}
	if err := client.Resize(t.Context(), 50); err == nil || !strings.Contains(err.Error(), "no quota for dev") {
		t.Errorf("a failing Resize: %v", err)
	}
	if err := client.StopNode(t.Context(), "a"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("an ability that nobody has: %v", err)
	}
}
