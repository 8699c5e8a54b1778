package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubetest/kubetest/signals/proc"
)

const (
	// stopGrace lets an API server send its clients elsewhere.
	stopGrace    = time.Second
	portAttempts = 5
)

// process is a running component.
type process struct {
	name   string
	cancel context.CancelFunc
	ended  chan struct{}
	death  error // set before ended closes; nil if we stopped it
}

// spawn runs a component, again whenever its last words contain restartOn.
func (p *Plane) spawn(name, path string, args []string, restartOn string) *process {
	ctx, cancel := context.WithCancel(proc.WithScope(context.Background(), proc.Scope{Grace: stopGrace, Kill: p.closing}))
	started := &process{name: name, cancel: cancel, ended: make(chan struct{})}
	p.running.Go(func() {
		defer close(started.ended)
		for {
			err := p.run(ctx, name, path, args)
			if ctx.Err() != nil {
				return
			}
			if restartOn == "" || !strings.Contains(err.Error(), restartOn) {
				started.death = err
				return
			}
		}
	})
	return started
}

// run always returns an error, since a component has no reason to end.
func (p *Plane) run(ctx context.Context, name, path string, args []string) error {
	if path == "" {
		return fmt.Errorf("no binary was given for %s", name)
	}
	log, err := os.OpenFile(p.logPath(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	err = proc.Run(ctx, proc.Command{Name: name, Path: path, Args: args, Dir: p.config.Dir, Env: environment(), Output: log})
	if err == nil {
		return fmt.Errorf("%s: exit 0\n%s", name, proc.Tail(log.Name()))
	}
	return err
}

func (p *Plane) logPath(name string) string { return filepath.Join(p.config.LogDir, name+".log") }

// depend makes the death of a process the death of the plane.
func (p *Plane) depend(on *process) {
	p.running.Go(func() {
		if <-on.ended; on.death != nil {
			p.fail(fmt.Errorf("a component died: %w", on.death))
		}
	})
}

func (p *Plane) startController(name string) {
	if p.controllers[name] != nil {
		return
	}
	// The controller manager gives the API server ten seconds, which a busy machine can exceed.
	const impatient = "failed to wait for apiserver being healthy"
	args := p.schedulerFlags()
	if name == ControllerManager {
		args = p.controllerManagerFlags()
	}
	p.controllers[name] = p.spawn(name, p.config.Binaries[name], args, impatient)
	p.depend(p.controllers[name])
}

func (p *Plane) stopController(name string) {
	if name == ControllerManager {
		p.stopController(secondCollector)
	}
	p.controllers[name].stop()
	delete(p.controllers, name)
}

// stop accepts nil, which is a process that does not run.
func (s *process) stop() {
	if s != nil {
		s.cancel()
		<-s.ended
	}
}

// awaitProcess is awaitReady, unless the process dies first. It stops a process that was waited for in vain.
func (p *Plane) awaitProcess(ctx context.Context, s *process, wait func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-s.ended:
			cancel()
		case <-ctx.Done():
		}
	}()
	err := p.awaitReady(ctx, s.name, wait)
	if err != nil {
		if s.stop(); s.death != nil {
			return s.death
		}
	}
	return err
}

// retryPortRace calls start again when another process took a port between freePort and its use.
func retryPortRace(start func() error) error {
	var err error
	_ = wait.ExponentialBackoff(wait.Backoff{Steps: portAttempts}, func() (bool, error) {
		err = start()
		return err == nil || !strings.Contains(err.Error(), "address already in use"), nil
	})
	return err
}

func listen() (net.Listener, error) { return net.Listen("tcp", loopback+":0") }

func freePort() (int, error) {
	listener, err := listen()
	if err != nil {
		return 0, errors.Join(errors.New("find a free port"), err)
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}
