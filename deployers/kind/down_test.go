package kind

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/signals/proc"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func TestSomebodyElsesClusterIsRefusedAndNeverDeleted(t *testing.T) {
	f := newFake(t, docker(`ps*label=io.x-k8s.kind.cluster=c*) echo c-control-plane Up ;;`))
	_, err := f.Up(t.Context(), f.ref, deployers.Spec{})
	wantError(t, err, "this run did not create it")
	if err := f.Down(t.Context(), f.ref); err != nil {
		t.Error(err)
	}
	for call := range strings.Lines(f.calls()) {
		if call != "-v\n" && !strings.HasPrefix(call, "ps ") {
			t.Errorf("the engine was told: %s", call)
		}
	}
}

func TestDownReportsWhatItCouldNotRemove(t *testing.T) {
	f := newFake(t, docker("ps*) echo c-worker Up ;;\nrm*) echo device is busy >&2; exit 1 ;;"))
	err := f.Down(t.Context(), f.ref)
	wantError(t, err, "these containers remain: c-worker")
	wantError(t, err, "device is busy")
}

func TestDownWaitsForARemovalThatDockerHasBegun(t *testing.T) {
	f := newFake(t, docker(`
ps*) [ "$(grep -c ^rm $FAKE/calls)" -ge 4 ] || echo c-worker Removal In Progress ;;
rm*) echo removal of container c-worker is already in progress >&2; exit 1 ;;`))
	if err := f.Down(t.Context(), f.ref); err != nil {
		t.Error(err)
	}
}

func TestUnderNerdctlAKilledNodeStaysDown(t *testing.T) {
	f := newFake(t, map[string]string{"nerdctl": `case $1 in
-v) echo nerdctl version 2.1.0 ;;
ps) [ -e $FAKE/removed ] || echo c-worker Up ;;
rm) ! grep -q "^update --restart=no c-worker" $FAKE/calls || touch $FAKE/removed ;;
esac`})
	if err := f.Down(t.Context(), f.ref); err != nil {
		t.Error(err)
	}
}

func TestDownIsNotMisledByAChangeOfDockersContext(t *testing.T) {
	f := newFake(t, docker(`
context*) cat $FAKE/current ;;
ps*) echo "${DOCKER_CONTEXT:-$(cat $FAKE/current)}" >$FAKE/asked ;;`))
	write(t, filepath.Join(f.dir, "current"), "desktop")
	if _, err := f.Up(t.Context(), f.ref, deployers.Spec{}); err == nil {
		t.Fatal("a script made a cluster")
	}
	write(t, filepath.Join(f.dir, "current"), "colima")
	if err := f.Down(t.Context(), f.ref); err != nil {
		t.Fatal(err)
	}
	if asked := read(filepath.Join(f.dir, "asked")); asked != "desktop\n" {
		t.Errorf("asked %q", asked)
	}
}

func TestDownAsksTheDaemonThatUpUsed(t *testing.T) {
	f := newFake(t, docker(`ps*) echo "$DOCKER_HOST/$DOCKER_CONTEXT" >$FAKE/asked ;;`))
	if err := (kindnode.Engine{Name: "docker", Env: []string{"DOCKER_HOST=first"}}).Remember(f.ref); err != nil {
		t.Fatal(err)
	}
	f.host.Env = append(f.host.Env, "KIND_EXPERIMENTAL_PROVIDER=podman", "DOCKER_CONTEXT=second")
	if err := f.Down(t.Context(), f.ref); err != nil {
		t.Fatal(err)
	}
	if asked := read(filepath.Join(f.dir, "asked")); asked != "first/\n" {
		t.Errorf("asked %q", asked)
	}
}

func TestAContainerThatAppearsAfterUpWasKilledIsRemoved(t *testing.T) {
	// The engine finishes only once Down has begun.
	f := newFake(t, docker(`
run*) touch $FAKE/begun; until [ -e "$CLOSED" ]; do sleep 0.05; done; sleep 0.3; echo "$*" >$FAKE/container ;;
ps*) ! grep -qs kubetest.io/id=id1 $FAKE/container || echo c-worker Up ;;
rm*) mv $FAKE/container $FAKE/removed ;;`))
	f.ref.StateDir = filepath.Join(f.ref.StateDir, "it's $here")
	if err := os.Mkdir(f.ref.StateDir, 0o700); err != nil {
		t.Fatal(err)
	}
	gate := gateOf(f.ref)
	env, err := gate.open(kindnode.Engine{Name: "docker", Env: append(f.host.Env, "CLOSED="+gate.closedMark())}, f.ref)
	if err != nil {
		t.Fatal(err)
	}
	library := proc.Command{
		Path: "/bin/sh", Args: []string{"-c", "docker run --label io.x-k8s.kind.cluster=c image; exit $?"},
		Env: env, Leftovers: proc.KillGroup,
	}
	ctx, kill := context.WithCancel(proc.WithScope(t.Context(), proc.Scope{}))
	killed := make(chan error)
	go func() { killed <- proc.Run(ctx, library) }()
	clitest.Eventually(t, "the engine's call", func() bool { _, err := os.Stat(filepath.Join(f.dir, "begun")); return err == nil })
	kill()
	<-killed

	if err := f.Down(t.Context(), f.ref); err != nil {
		t.Fatal(err)
	}
	if read(filepath.Join(f.dir, "removed")) == "" {
		t.Errorf("Down missed the container:\n%s", f.calls())
	}
	wantError(t, proc.Run(t.Context(), library), "the cluster is being removed")
}

func TestABuiltImageDoesNotInheritTheOwnersLabel(t *testing.T) {
	call := strings.Join(labelled([]string{"run", "-d", "--name=kind-build-1", "base"}, "id1", "0"), " ")
	if want := "run --label kubetest.io/builder=id1 -d --name=kind-build-1 base"; call != want {
		t.Errorf("got %s, want %s", call, want)
	}
}
