package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/signals/proc"
)

func definition() deployers.Definition {
	return deployers.Definition{
		Name: "server", Summary: "one process on this machine",
		Options: []deployers.Option{{
			Key: "server", Path: true, Required: true,
			Help: `a program that creates the file "ready" in its directory once it serves`,
		}},
		New: func(host deployers.Host) deployers.Deployer { return server{host} },
	}
}

// server keeps nothing in memory, since Down may come from another process than Up.
type server struct{ host deployers.Host }

func logFile(ref deployers.Ref) string { return filepath.Join(ref.StateDir, "server.log") }

func (s server) Up(ctx context.Context, ref deployers.Ref, _ deployers.Spec) (deployers.Cluster, error) {
	// The owner's tag is how Down finds the process, and whatever that starts.
	exited, err := proc.Start(proc.Command{Path: ref.Options["server"], Dir: ref.StateDir, Env: s.host.Env, Owner: ref.ID}, logFile(ref))
	if err != nil {
		return deployers.Cluster{}, err
	}
	for {
		select {
		case <-ctx.Done():
			return deployers.Cluster{}, context.Cause(ctx)
		case err := <-exited:
			return deployers.Cluster{}, errors.Join(errors.New("the server ended before it was ready"), err)
		case <-time.After(50 * time.Millisecond):
		}
		if _, err := os.Stat(filepath.Join(ref.StateDir, "ready")); err == nil {
			// A deployer of real clusters writes ref.Kubeconfig() and leaves NoAPI out.
			return deployers.Cluster{NoAPI: true, Env: []string{"SERVER_DIR=" + ref.StateDir}}, nil
		}
	}
}

func (server) Down(ctx context.Context, ref deployers.Ref) error { return proc.Reap(ctx, ref.ID) }

// CollectLogs is one of the optional interfaces.
func (server) CollectLogs(_ context.Context, ref deployers.Ref, dir string) error {
	log, err := os.ReadFile(logFile(ref))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("read the server's log: %w", err)
	}
	return os.WriteFile(filepath.Join(dir, "server.log"), log, 0o644)
}
