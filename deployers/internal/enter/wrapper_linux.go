package enter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/fdpass"
	"github.com/kubetest/kubetest/deployers/internal/userns"
	"github.com/kubetest/kubetest/signals/proc"
)

// job is the first argument of the wrapper's role. The command follows it.
type job struct {
	Ref deployers.Ref
	// Lasting keeps the network for what a command that succeeds leaves running.
	Lasting bool
	Args    []string `json:"-"`
}

func (w Way) role(part string) string { return w.Deployment + "-network-" + part }

// Roles are the jobs that the binary must dispatch for a Way.
func (w Way) Roles() []proc.Role {
	return []proc.Role{
		{Name: w.role("wrapper"), Main: w.wrap},
		{Name: w.role("command"), Main: becomeCommand},
		{Name: w.role("uplink"), Main: w.serveUplink},
	}
}

// Prefix implements deployers.NetworkEnterer.
func (w Way) Prefix(ctx context.Context, ref deployers.Ref, lasting bool) ([]string, error) {
	if err := w.try(ctx); err != nil {
		return nil, fmt.Errorf("cannot make namespaces: %w; %s", err, userns.Remedy(err, os.DirFS("/proc/sys")))
	}
	text, err := json.Marshal(job{Ref: ref, Lasting: lasting})
	self := proc.Self(w.role("wrapper"), string(text))
	return append([]string{self.Path}, self.Args...), err
}

// try sets up namespaces for no command.
func (w Way) try(ctx context.Context) error {
	process, conn, err := w.spawnCommand(ctx)
	if err != nil {
		return err
	}
	uplink, _, err := setUpCommand(conn, settings{})
	_, _ = uplink.Close(), conn.Close()
	_, _ = process.Wait()
	return err
}

// spawnCommand leaves it in this process's group, so that it gets the signals that are meant for it.
func (w Way) spawnCommand(ctx context.Context) (*os.Process, *net.UnixConn, error) {
	return userns.Same().Spawn(ctx, w.role("command"), [3]*os.File{os.Stdin, os.Stdout, os.Stderr},
		syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWNET})
}

// wrap is the wrapper's role. It exits as the command does.
func (w Way) wrap(ctx context.Context, args []string) error {
	if len(args) < 2 {
		return errors.New("want a job and a command")
	}
	j := job{Args: args[1:]}
	if err := json.Unmarshal([]byte(args[0]), &j); err != nil {
		return err
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGQUIT) // which is the command's, as the others are
	uplink, toUplink, err := userns.Spawn(w.role("uplink"), [3]*os.File{os.Stdin, os.Stderr, os.Stderr}, syscall.SysProcAttr{Setsid: true})
	if err != nil {
		return err
	}
	code, err := w.runCommand(ctx, j, toUplink)
	if err != nil || code != 0 || !j.Lasting {
		_ = uplink.Signal(syscall.SIGTERM)
		_, _ = uplink.Wait()
	}
	if err == nil {
		os.Exit(code)
	}
	return err
}

// runCommand introduces the command's process to the uplink's, which tells it what to do.
func (w Way) runCommand(ctx context.Context, j job, toUplink *net.UnixConn) (code int, err error) {
	defer toUplink.Close()
	process, conn, err := w.spawnCommand(ctx)
	if err != nil {
		return 0, err
	}
	toCommand, err := fdpass.FileOf(conn)
	if err != nil {
		return 0, err
	}
	sent := errors.Join(fdpass.Send(toUplink, j, toCommand), toCommand.Close())
	state, err := process.Wait()
	if err != nil || sent != nil {
		return 0, errors.Join(sent, err)
	}
	return userns.ExitCode(state), nil
}
