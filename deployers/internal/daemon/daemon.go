// Package daemon keeps a role of this binary running for a cluster, and lets
// later processes ask things of it and learn of its death.
package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/signals/proc"
)

// schema is the version of the files in a daemon's directory.
const schema = 1

// Daemon is a role that runs for one cluster. Reap(Ref.ID) ends it.
type Daemon struct {
	Ref  deployers.Ref
	Role string
}

// status is what a daemon says of itself, in a file that only its user can read.
type status struct {
	Schema  int    `json:"schema"`
	Address string `json:"address"`
	Token   string `json:"token"`
	Doing   string `json:"doing,omitempty"`
	Started bool   `json:"started,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// Dir is the daemon's private directory.
func (d Daemon) Dir() string { return filepath.Join(d.Ref.StateDir, d.Role) }

// LogDir holds the daemon's own log, and any that it writes for its children.
func (d Daemon) LogDir() string { return filepath.Join(d.Dir(), "logs") }

func (d Daemon) logPath() string { return filepath.Join(d.LogDir(), d.Role+".log") }

func (d Daemon) lock() *flock.Flock { return flock.New(filepath.Join(d.Dir(), "alive.lock")) }

func (d Daemon) statusPath() string { return filepath.Join(d.Dir(), "status.json") }

// Start starts the daemon with settings, and returns when it has called Started.
func Start[Settings any](ctx context.Context, host deployers.Host, d Daemon, settings Settings) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err := os.MkdirAll(d.LogDir(), 0o700); err != nil {
		return err
	}
	data, err := json.Marshal(job[Settings]{d, settings})
	if err != nil {
		return err
	}
	jobPath := filepath.Join(d.Dir(), "job.json")
	if err := atomicfile.Write(jobPath, data, 0o600); err != nil {
		return err
	}
	command := proc.Self(d.Role, jobPath)
	command.Owner, command.Env, command.Dir = d.Ref.ID, host.Env, d.Dir()
	exited, err := proc.Start(command, d.logPath())
	if err != nil {
		return err
	}
	for doing := "starting"; ; {
		s, _ := d.status()
		switch {
		case s.Failure != "":
			return errors.New(s.Failure)
		case s.Started:
			return nil
		case s.Doing != "" && s.Doing != doing:
			doing = s.Doing
			host.Log.Info(doing)
		}
		select {
		case <-exited:
			return d.death()
		case <-ctx.Done():
			return fmt.Errorf("%w; last saw: %s", context.Cause(ctx), doing)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Err returns nil while the daemon runs and has reported no failure.
func (d Daemon) Err() error {
	s, err := d.status()
	switch {
	case err != nil:
		return err
	case s.Failure != "":
		return errors.New(s.Failure)
	}
	lock := d.lock()
	defer lock.Close()
	if free, err := lock.TryRLock(); !free {
		return err
	}
	return d.death()
}

// Watch implements deployers.Watcher.
func (d Daemon) Watch(ctx context.Context) error { return d.watch(ctx, func() {}) }

func (d Daemon) watch(ctx context.Context, meanwhile func()) error {
	for {
		meanwhile()
		if err := d.Err(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (d Daemon) death() error {
	if s, _ := d.status(); s.Failure != "" {
		return errors.New(s.Failure)
	}
	err := fmt.Errorf("the %s daemon of the cluster %s has died; remove the cluster with: kubetest --down --cluster=%[2]s",
		d.Role, d.Ref.Name)
	if tail := proc.Tail(d.logPath()); tail != "" {
		return fmt.Errorf("%w\n%s", err, tail)
	}
	return err
}

func (d Daemon) status() (s status, err error) {
	data, err := os.ReadFile(d.statusPath())
	if errors.Is(err, fs.ErrNotExist) {
		return s, fmt.Errorf("the cluster %s was never started", d.Ref.Name)
	}
	if err == nil {
		err = json.Unmarshal(data, &s)
	}
	if err == nil && s.Schema != schema {
		err = fmt.Errorf("the cluster %s was made by another version of kubetest", d.Ref.Name)
	}
	return s, err
}
