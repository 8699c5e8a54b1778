package deployers

import (
	"context"
	"errors"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/internal/wire"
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
	server, err := wire.Serve(t.Context(), dir, "test", Handler(Ref{Name: "dev"}, cluster, struct{}{}, resizer{sizes}))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	client := control.NewClient(server.Socket())

	info, err := client.Info(t.Context())
	if err != nil || info.Cluster != "dev" || info.Timeouts[control.PodStart] != time.Second ||
		info.Timeouts[control.DiskDetach] != 10*time.Minute {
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

func TestTheClientSpeaksEveryVerbOfTheSuites(t *testing.T) {
	dir, err := os.MkdirTemp("", "kt")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	heard := make(chan request, 1)
	server, err := wire.Serve(t.Context(), dir, "test", func(_ context.Context, r request) (reply, error) {
		heard <- r
		return reply{Replicas: []control.Replica{{Name: "a"}}, Disk: control.Disk{Exists: true}}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	ctx, client := t.Context(), control.NewClient(server.Socket())
	expect := func(err error, want request) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		if got := <-heard; !reflect.DeepEqual(got, want) {
			t.Errorf("the runner heard %+v, want %+v", got, want)
		}
	}
	expect(client.Progress(ctx, control.Progress{Ended: true}), request{Verb: wire.VerbProgress, Progress: &control.Progress{Ended: true}})
	expect(client.RemoveReplica(ctx, "a"), request{Verb: wire.VerbRemoveReplica, Name: "a"})
	expect(client.StopNode(ctx, "a"), request{Verb: wire.VerbStopNode, Node: "a"})
	expect(client.StartNode(ctx, "a"), request{Verb: wire.VerbStartNode, Node: "a"})
	expect(client.StopComponent(ctx, "a"), request{Verb: wire.VerbStopComponent, Name: "a"})
	expect(client.StartComponent(ctx, "a"), request{Verb: wire.VerbStartComponent, Name: "a"})
	expect(client.StopMember(ctx, "a"), request{Verb: wire.VerbStopMember, Name: "a"})
	expect(client.StartMember(ctx, "a"), request{Verb: wire.VerbStartMember, Name: "a"})
	expect(client.DetachDisk(ctx, "a", "b"), request{Verb: wire.VerbDetachDisk, Name: "a", Node: "b"})
	expect(client.Upgrade(ctx), request{Verb: wire.VerbRunUpgrade})
	added, err := client.AddReplica(ctx, "z")
	expect(err, request{Verb: wire.VerbAddReplica, Zone: "z"})
	replicas, err := client.Replicas(ctx)
	expect(err, request{Verb: wire.VerbReplicas})
	disk, err := client.Disk(ctx, "a")
	expect(err, request{Verb: wire.VerbDisk, Name: "a"})
	if added.Name != "a" || len(replicas) != 1 || !disk.Exists {
		t.Errorf("the replies were %v, %v and %v", added, replicas, disk)
	}
}
