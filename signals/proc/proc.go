// Package proc is the only place that starts a process. Every command gets a
// session of its own, exactly one SIGINT when its context ends, and a tag by
// which another process can find what it left behind.
package proc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// Leftovers says what becomes of the processes that a command leaves running.
type Leftovers int

const (
	// KillTagged kills the command's group and every process that inherited its environment.
	KillTagged Leftovers = iota
	// KillAll runs the command under a supervisor, which on Linux also finds
	// descendants that cleared their environment. It is for code we did not write.
	KillAll
	// KeepOnSuccess is KillAll, except that what a successful command leaves
	// running is kept, and belongs to Command.Owner. Its later output is dropped.
	KeepOnSuccess
	// KillGroup kills the command's process group only. It is for container
	// engines, which start services that other clusters share.
	KillGroup
)

// Command describes a process to run.
type Command struct {
	Path string // looked up in our own PATH unless it holds a slash
	Args []string
	Dir  string
	Env  []string // the whole environment, later entries winning; nil inherits ours

	Stdin  io.Reader // nil is the null device
	Output io.Writer // receives stdout and stderr in order; its errors never disturb the command
	Stdout io.Writer // if set, receives stdout in place of Output

	Leftovers Leftovers
	// Owner tags the processes that outlive this call (see KeepOnSuccess and
	// Start), so that Reap(Owner) can end them later.
	Owner string
	// Part, if set, is a second tag for what KeepOnSuccess keeps, so that it can also be ended alone.
	Part string
	// OnStray, if set, is told the name of each leftover process that was killed.
	OnStray func(name string)
	// Listening, if set, closes once the command would handle a SIGINT and not die
	// of it. The signal waits for that, for at most a quarter of the grace period.
	Listening <-chan struct{}
	// QuitAtDeadline sends SIGQUIT in place of SIGINT if the context's deadline
	// has passed or is its cause, so that a Go program shows where it was stuck.
	QuitAtDeadline bool
	// Linger is how long the leftovers of KillAll may take to end by themselves, unless the command was stopped.
	Linger time.Duration

	// Name stands for Path in errors.
	Name string
}

func (c Command) name() string {
	if c.Name != "" {
		return c.Name
	}
	return c.Path
}

// ErrNotStarted matches the error of a command that could not be started, and so did nothing.
var ErrNotStarted = errors.New("it could not be started")

type notStarted struct{ error }

func (e notStarted) Unwrap() []error { return []error{e.error, ErrNotStarted} }

// Error is a command that failed or was stopped.
type Error struct {
	Name     string
	ExitCode int    // -1 if it was killed by a signal
	Tail     string // the last lines of its output
	Cause    error  // the context's cause, if we stopped it
	status   syscall.WaitStatus
}

func (e *Error) Error() string {
	text := fmt.Sprintf("%s: exit %d", e.Name, e.ExitCode)
	if e.status.Signaled() {
		text = fmt.Sprintf("%s: signal: %v", e.Name, e.status.Signal())
	}
	if e.Cause != nil {
		text = fmt.Sprintf("%s: %v", e.Name, e.Cause)
	}
	if e.Tail != "" {
		text += "\n" + e.Tail
	}
	return text
}

func (e *Error) Unwrap() error { return e.Cause }

// OutOfSpace reports whether a full disk caused an error. A compiler says so only in its output.
func OutOfSpace(err error) bool {
	return strings.Contains(err.Error(), syscall.ENOSPC.Error()) || strings.Contains(err.Error(), syscall.EDQUOT.Error())
}

// child is a started command, direct or supervised.
type child interface {
	// signal goes to the command's process group.
	signal(syscall.Signal)
	// wait returns once the command has ended and its leftovers are dealt with.
	wait() (outcome, error)
	// release says that we have stopped reading its output.
	release()
}

type outcome struct {
	Status syscall.WaitStatus
	Strays []string
}

// Run runs c to its end. When ctx ends, the command's process group gets one
// SIGINT and, after the grace period of the context's Scope, SIGKILL. A command
// that was stopped is an *Error even if it then exits 0.
func Run(ctx context.Context, c Command) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%s: %w", c.name(), context.Cause(ctx))
	}
	// The parent-death signal follows the thread that forked.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	scope := ScopeOf(ctx)
	cmd := c.prepare()
	if cmd.Err != nil {
		return notStarted{cmd.Err}
	}
	output, err := capture(cmd, c)
	if err != nil {
		return notStarted{err}
	}
	started, err := start(cmd, c, scope, output)
	output.started()
	if err != nil {
		output.finish()
		return notStarted{fmt.Errorf("start %s: %w", c.name(), err)}
	}

	ended, cause := make(chan struct{}), make(chan error)
	go func() { cause <- c.stopWhenDone(ctx, scope, started, ended) }()
	result, err := started.wait()
	close(ended)
	stopped := <-cause
	tail := output.finish()
	started.release()
	if c.OnStray != nil {
		for _, name := range result.Strays {
			c.OnStray(name)
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", c.name(), err)
	}
	if code := result.Status.ExitStatus(); code != 0 || stopped != nil {
		return &Error{Name: c.name(), ExitCode: code, Tail: tail, Cause: stopped, status: result.Status}
	}
	return nil
}

// Text runs c and returns its trimmed stdout, of which it keeps the first 16 MiB.
func Text(ctx context.Context, c Command) (string, error) {
	stdout := &head{limit: 16 << 20}
	c.Stdout = stdout
	err := Run(ctx, c)
	return strings.TrimSpace(string(stdout.data)), err
}

func (c Command) prepare() *exec.Cmd {
	cmd := exec.Command(c.Path, c.Args...)
	cmd.Dir, cmd.Env, cmd.Stdin = c.Dir, c.Env, c.Stdin
	cmd.Env = cmd.Environ()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = drainTime
	return cmd
}

func start(cmd *exec.Cmd, c Command, scope Scope, output *output) (child, error) {
	if c.Leftovers != KillTagged {
		return startSupervised(cmd, c, scope, output)
	}
	tag := rand.Text()
	cmd.Env = withTags(cmd.Env, scope.Tag, tag)
	dieWithParent(cmd.SysProcAttr)
	cmd, err := launch(cmd)
	return direct{cmd, tag}, err
}

// stopWhenDone escalates from SIGINT to SIGKILL, and returns why it did.
func (c Command) stopWhenDone(ctx context.Context, scope Scope, started child, ended <-chan struct{}) error {
	select {
	case <-ended:
		return nil
	case <-ctx.Done():
	}
	grace := time.After(scope.Grace)
	if c.Listening != nil {
		select {
		case <-ended:
			return context.Cause(ctx)
		case <-c.Listening:
		case <-time.After(scope.Grace / 4):
		case <-scope.Kill:
		}
	}
	if c.QuitAtDeadline && errors.Is(errors.Join(ctx.Err(), context.Cause(ctx)), context.DeadlineExceeded) {
		started.signal(syscall.SIGQUIT)
	} else {
		started.signal(syscall.SIGINT)
	}
	select {
	case <-ended:
	case <-grace:
		started.signal(syscall.SIGKILL)
	case <-scope.Kill:
		started.signal(syscall.SIGKILL)
	}
	return context.Cause(ctx)
}

// direct is a command that is our own child.
type direct struct {
	cmd *exec.Cmd
	tag string
}

func (d direct) signal(s syscall.Signal) { _ = syscall.Kill(-d.cmd.Process.Pid, s) }
func (direct) release()                  {}

func (d direct) wait() (outcome, error) {
	if err := d.cmd.Wait(); d.cmd.ProcessState == nil {
		return outcome{}, err
	}
	strays, err := killUntilGone(context.Background(), func(p process) bool {
		return p.group == d.cmd.Process.Pid || hasTag(p.pid, d.tag)
	})
	return outcome{Status: d.cmd.ProcessState.Sys().(syscall.WaitStatus), Strays: strays}, err
}
