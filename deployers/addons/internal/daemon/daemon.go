// Package daemon runs the part of an add-on that outlives the command that installed it.
package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	configFile = "config.json"
	readyFile  = "ready"
	logFile    = "daemon.log"
	// startTime is far above a real start. It only turns a hang into a message.
	startTime = 3 * time.Minute
)

// Daemon is a role of this binary, with settings of type Config, which must survive JSON.
type Daemon[Config any] struct {
	Name string
	// Main serves until ctx ends, and calls ready once the add-on works.
	Main func(ctx context.Context, config Config, ready func() error) error
}

// Role returns the entry for Addon.Roles.
func (d Daemon[Config]) Role() proc.Role {
	return proc.Role{Name: d.Name, Main: func(ctx context.Context, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("%s takes one argument, its directory", d.Name)
		}
		data, err := os.ReadFile(filepath.Join(args[0], configFile))
		if err != nil {
			return err
		}
		var config Config
		if err := json.Unmarshal(data, &config); err != nil {
			return fmt.Errorf("read the settings of %s: %w", d.Name, err)
		}
		return d.Main(ctx, config, func() error {
			return os.WriteFile(filepath.Join(args[0], readyFile), nil, 0o600)
		})
	}}
}

// Dir returns the daemon's private directory, which Start creates.
func (d Daemon[Config]) Dir(ref deployers.Ref) string {
	return filepath.Join(ref.StateDir, "addons", d.Name)
}

// Start returns once the daemon is ready, dead or late. The process belongs to
// ref.ID, so it ends with the cluster.
func (d Daemon[Config]) Start(ctx context.Context, host deployers.Host, ref deployers.Ref, config Config) error {
	dir := d.Dir(ref)
	data, err := json.Marshal(config)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(dir, readyFile)); err != nil {
		return err
	}
	if err := atomicfile.Write(filepath.Join(dir, configFile), data, 0o600); err != nil {
		return err
	}
	command := proc.Self(d.Name, dir)
	command.Owner, command.Env, command.Dir = ref.ID, host.Env, dir
	exited, err := proc.Start(command, filepath.Join(dir, logFile))
	if err != nil {
		return err
	}
	if err := awaitReady(ctx, dir, exited); err != nil {
		return fmt.Errorf("%s %w\n%s", d.Name, err, proc.Tail(filepath.Join(dir, logFile)))
	}
	return nil
}

func awaitReady(ctx context.Context, dir string, exited <-chan error) error {
	late := time.After(startTime)
	for {
		if _, err := os.Stat(filepath.Join(dir, readyFile)); err == nil {
			return nil
		}
		select {
		case err := <-exited:
			if err == nil {
				return errors.New("ended before it was ready")
			}
			return fmt.Errorf("died before it was ready: %w", err)
		case <-late:
			return fmt.Errorf("was not ready after %v", startTime)
		case <-ctx.Done():
			return fmt.Errorf("was still starting: %w", context.Cause(ctx))
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// CollectLog copies the daemon's log, if it ever started, to dir/NAME.log.
func (d Daemon[Config]) CollectLog(ref deployers.Ref, dir string) error {
	log, err := os.Open(filepath.Join(d.Dir(ref), logFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer log.Close()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	out, err := os.Create(filepath.Join(dir, d.Name+".log"))
	if err != nil {
		return err
	}
	_, err = io.Copy(out, log)
	return errors.Join(err, out.Close())
}
