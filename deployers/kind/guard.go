package kind

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/internal/environ"
	"github.com/kubetest/kubetest/signals/proc"
)

// The library can put no label of ours on what it creates, and an engine whose
// client is killed halfway may still finish creating after Down has looked. So
// the library finds, first on its PATH, a script in the engine's name, which
// hands every call that creates something to the guard role. That adds our
// labels and sees the call through, under a lock that Down waits for.
const guardRole = "kind-guard"

const (
	expiresLabel = "kubetest.io/expires" // Unix time
	// builderLabel marks a container that builds or unpacks an image. A built image
	// inherits it, so it must not be the label that proves a node ours.
	builderLabel = "kubetest.io/builder"
	builderName  = "kind-build-"
	// clusterLabel is kind's own. Its value is the cluster's name.
	clusterLabel = "io.x-k8s.kind.cluster"

	// finishTime is how long a call may go on once Down has begun.
	finishTime = 45 * time.Second
)

// gate is a directory through which one cluster's containers and volumes are created.
type gate string

func gateOf(ref deployers.Ref) gate { return gate(filepath.Join(ref.StateDir, "gate")) }

func (g gate) lock() *flock.Flock { return flock.New(filepath.Join(string(g), ".lock")) }
func (g gate) closedMark() string { return filepath.Join(string(g), ".closed") }

// through sends an engine call of our own through the gate. A shell stays between, as
// the library does, because the guard cannot leave a process group that it leads.
func (g gate) through(call proc.Command) proc.Command {
	call.Path, call.Args = "/bin/sh", append([]string{"-c", `"$0" "$@"; exit`, filepath.Join(string(g), call.Path)}, call.Args...)
	return call
}

func (g gate) closed() bool {
	_, err := os.Stat(g.closedMark())
	_, gone := os.Stat(string(g))
	return err == nil || gone != nil
}

// open installs the script, and returns the environment in which the library meets it.
func (g gate) open(engine kindnode.Engine, ref deployers.Ref) ([]string, error) {
	if strings.ContainsAny(string(g), ":,") {
		return nil, fmt.Errorf("%s cannot be mounted into a node: set KUBETEST_HOME to a path without ':' and ','", ref.StateDir)
	}
	if err := errors.Join(os.RemoveAll(string(g)), os.Mkdir(string(g), 0o700)); err != nil {
		return nil, err
	}
	self := proc.Self(guardRole, string(g), ref.ID, strconv.FormatInt(ref.Expires.Unix(), 10), engine.Name)
	script := fmt.Sprintf(`#!/bin/sh
PATH=${PATH#*:}
case "$*" in
"run "*" %s="* | "run "*"--name=%s"* | "volume create "*) exec %s "$@" ;;
esac
exec %s "$@"
`, clusterLabel, builderName, shellWords(append([]string{self.Path}, self.Args...)...), shellWords(engine.Name))

	path := filepath.Join(string(g), engine.Name)
	syscall.ForkLock.RLock() // a fork that inherits the open file would make it "text file busy"
	err := os.WriteFile(path, []byte(script), 0o700)
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	if err := unix.Access(path, unix.X_OK); err != nil {
		return nil, fmt.Errorf("%s cannot be executed (%w): set KUBETEST_HOME to a file system without noexec", path, err)
	}
	return append(slices.Clone(engine.Env), "PATH="+string(g)+":"+environ.Get(engine.Env, "PATH")), nil
}

// close returns once nothing more can be created.
func (g gate) close(ctx context.Context) error {
	if err := os.WriteFile(g.closedMark(), nil, 0o600); errors.Is(err, os.ErrNotExist) {
		return nil // it was never opened
	} else if err != nil && !errors.Is(err, syscall.ENOSPC) {
		return err
	}
	lock := g.lock()
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil && !errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("wait for the engine to finish creating: %w", err)
	}
	return nil
}

func shellWords(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// guard takes GATE ID EXPIRES ENGINE and the engine's arguments.
func guard(ctx context.Context, args []string) error {
	if len(args) < 6 {
		return errors.New("want a gate, an ID, an expiry, an engine and its arguments")
	}
	g, id, expires, engine, call := gate(args[0]), args[1], args[2], kindnode.Engine{Name: args[3]}, args[4:]

	// Outlive the library, its process group and its pipes.
	if _, err := unix.Setsid(); err != nil {
		return fmt.Errorf("leave the process group: %w", err)
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()

	lock := g.lock()
	defer lock.Close()
	if err := lock.RLock(); err != nil {
		return err
	}
	if g.closed() {
		return errors.New("the cluster is being removed")
	}
	go func() {
		for !g.closed() {
			time.Sleep(time.Second)
		}
		time.AfterFunc(finishTime, cancel)
	}()

	command := engine.Command(labelled(call, id, expires)...)
	command.Stdout = os.Stdout
	return proc.Run(ctx, command)
}

// labelled adds our labels to a "run" or a "volume create".
func labelled(call []string, id, expires string) []string {
	labels := []string{"--label", kindnode.OwnerLabel + "=" + id, "--label", expiresLabel + "=" + expires}
	if call[0] == "volume" {
		return slices.Concat(call[:2], labels, call[2:])
	}
	if slices.ContainsFunc(call, func(arg string) bool { return strings.HasPrefix(arg, "--name="+builderName) }) {
		labels = []string{"--label", builderLabel + "=" + id}
	}
	return slices.Concat(call[:1], labels, call[1:])
}
