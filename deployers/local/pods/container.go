package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"

	"github.com/kubetest/kubetest/deployers/local/hollow"
	"github.com/kubetest/kubetest/deployers/local/pods/logs"
	"github.com/kubetest/kubetest/deployers/local/pods/sandbox"
)

// A kubelet's limits for a termination message, and for the end of the log that may stand for it.
const (
	messageBytes                = 4096
	fallbackBytes, fallbackTail = 2048, 80
)

// container is a hollow.Container.
type container struct {
	pod        *pod
	spec       *corev1.Container
	name       string // for the user
	command    sandbox.Command
	stopSignal syscall.Signal
	log        logs.Log
	audience   audience
	// These are nil if it could not start.
	process *sandbox.Process
	stdio   *stdio
	message *os.File
	ended   chan struct{}
}

// configError is hollow.ErrConfig in other words.
type configError struct{ error }

func (configError) Is(target error) bool { return target == hollow.ErrConfig }

// Start implements hollow.Sandbox.
func (p *pod) Start(ctx context.Context, spec *corev1.Container, restarts int32) (hollow.Container, error) {
	image := p.image(spec.Image)
	if image == nil {
		return nil, configError{fmt.Errorf("the image %s was neither given nor pulled", spec.Image)}
	}
	if err := image.GiveOwners(ctx, p.machine.Host); err != nil {
		return nil, configError{err}
	}
	run, err := p.specify(ctx, spec, image)
	if err != nil {
		return nil, configError{err}
	}
	p.reportUnenforced(spec)
	c := &container{
		pod: p, spec: spec.DeepCopy(), name: p.describe(spec), command: run.Command,
		stopSignal: stopSignal(spec, image.Config.StopSignal), ended: make(chan struct{}),
	}
	err = c.start(ctx, run)
	p.keep(c, restarts)
	if err != nil {
		c.log.Close()
		return nil, fmt.Errorf("unable to start container process: %w", err)
	}
	return c, nil
}

func (c *container) start(ctx context.Context, run sandbox.Container) error {
	message, err := os.Create(c.pod.path(messagesDir, c.spec.Name))
	if err != nil {
		return err
	}
	streams, err := newStdio(c.spec.TTY)
	if err == nil {
		err = message.Chmod(0o666)
	}
	if err != nil {
		return errors.Join(err, message.Close())
	}
	process, err := c.pod.sandbox.Run(ctx, run, streams.inner)
	if streams.started(); err != nil {
		streams.close()
		return errors.Join(err, message.Close())
	}
	c.process, c.stdio, c.message = process, streams, message
	if !c.spec.Stdin {
		streams.endInput()
	}
	streams.read(
		func(stdout io.Reader) { c.log.Record(io.TeeReader(stdout, broadcast{&c.audience, false})) },
		func(stderr io.Reader) { c.log.Record(io.TeeReader(stderr, broadcast{&c.audience, true})) })
	return nil
}

// stopSignal is the container's own, or its image's, which may be a number or lack "SIG".
func stopSignal(spec *corev1.Container, name string) syscall.Signal {
	if spec.Lifecycle != nil && spec.Lifecycle.StopSignal != nil {
		name = string(*spec.Lifecycle.StopSignal)
	}
	if number, err := strconv.Atoi(name); err == nil {
		return syscall.Signal(number)
	}
	return cmp.Or(unix.SignalNum("SIG"+strings.TrimPrefix(strings.ToUpper(name), "SIG")), syscall.SIGTERM)
}

// Signal implements hollow.Container.
func (c *container) Signal(signal syscall.Signal) {
	if signal == syscall.SIGTERM {
		signal = c.stopSignal
	}
	c.process.Signal(signal)
}

// Wait implements hollow.Container.
func (c *container) Wait() hollow.Exit {
	code := c.process.Wait()
	c.stdio.finish()
	c.log.Close()
	close(c.ended)
	defer c.message.Close()
	c.reportOneUser(code)
	message := readEnd(c.message, messageBytes)
	if message == "" && code != 0 && c.spec.TerminationMessagePolicy == corev1.TerminationMessageFallbackToLogsOnError {
		var tail strings.Builder
		_ = c.log.Copy(context.Background(), &tail, logs.Options{TailLines: new(int64(fallbackTail))})
		message = tail.String()[max(0, tail.Len()-fallbackBytes):]
	}
	return hollow.Exit{Code: int32(code), Message: strings.ToValidUTF8(message, "\uFFFD")}
}

func readEnd(file *os.File, limit int64) string {
	size, _ := file.Seek(0, io.SeekEnd)
	data, _ := io.ReadAll(io.NewSectionReader(file, max(0, size-limit), limit))
	return string(data)
}

// exec runs a command in the container and returns its exit code. The end of ctx kills it.
func (c *container) exec(ctx context.Context, args []string, s session) (int, error) {
	if len(args) == 0 {
		return 0, errors.New("no command specified")
	}
	streams, err := newStdio(s.terminal)
	if err != nil {
		return 0, err
	}
	command := c.command
	if command.Args, command.Terminal = args, s.terminal; s.terminal {
		command.Env = append(slices.Clip(command.Env), "TERM=xterm")
	}
	process, err := c.pod.sandbox.Exec(ctx, c.process, command, streams.inner)
	if streams.started(); err != nil {
		streams.close()
		return 0, err
	}
	defer context.AfterFunc(ctx, func() { process.Signal(syscall.SIGKILL) })()
	go streams.feed(s, true)
	streams.read(drainTo(s.out), drainTo(s.err))
	code := process.Wait()
	streams.finish()
	return code, context.Cause(ctx)
}

// attach joins a session to the container's own streams, until either ends.
func (c *container) attach(ctx context.Context, s session) {
	defer c.audience.join(s)()
	if !c.spec.Stdin {
		s.in = nil
	}
	go c.stdio.feed(s, c.spec.StdinOnce && s.in != nil)
	select {
	case <-c.ended:
	case <-ctx.Done():
	}
}

func (c *container) running() bool {
	select {
	case <-c.ended:
		return false
	default:
		return c.process != nil
	}
}
