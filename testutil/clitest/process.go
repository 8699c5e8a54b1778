package clitest

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait for a marker. It only turns a hang into a message.
const patience = 5 * time.Minute

// Process is a running kubetest, in a process group of its own.
type Process struct {
	Cmd *exec.Cmd

	t              testing.TB
	stdout, stderr buffer
	ended          chan struct{}
}

// Outcome is how a command ended.
type Outcome struct {
	Code           int // -1 if a signal killed it
	Stdout, Stderr string

	t testing.TB
}

// Run runs kubetest to its end.
func (s *Sandbox) Run(args ...string) Outcome {
	s.t.Helper()
	return s.Start(args...).Wait()
}

// Start starts kubetest.
func (s *Sandbox) Start(args ...string) *Process {
	s.t.Helper()
	return s.StartWith(func(*exec.Cmd) {}, args...)
}

// StartWith starts kubetest after adjust has had its say.
func (s *Sandbox) StartWith(adjust func(*exec.Cmd), args ...string) *Process {
	s.t.Helper()
	p := &Process{Cmd: exec.Command(s.Binary, args...), t: s.t, ended: make(chan struct{})}
	p.Cmd.Dir, p.Cmd.Env, p.Cmd.Stdout, p.Cmd.Stderr = s.Dir, s.Env, &p.stdout, &p.stderr
	p.Cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	adjust(p.Cmd)
	if err := p.Cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	go func() {
		_ = p.Cmd.Wait()
		close(p.ended)
	}()
	s.t.Cleanup(func() {
		_ = p.Cmd.Process.Signal(os.Interrupt) // an error means that it has ended
		<-p.ended
	})
	return p
}

// Await returns once condition holds, and fails the test if kubetest ends first.
func (p *Process) Await(what string, condition func() bool) {
	p.t.Helper()
	Eventually(p.t, what, func() bool {
		select {
		case <-p.ended:
			if !condition() {
				p.t.Fatalf("kubetest ended before %s:\n%s", what, p.Output())
			}
			return true
		default:
			return condition()
		}
	})
}

// AwaitOutput returns once kubetest has printed text.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	p.Await("printing "+text, func() bool { return strings.Contains(p.Output(), text) })
}

// Output returns what kubetest has printed so far.
func (p *Process) Output() string { return p.stdout.String() + p.stderr.String() }

// Signal signals kubetest's pid, if it still runs.
func (p *Process) Signal(sig syscall.Signal) { _ = p.Cmd.Process.Signal(sig) }

// SignalGroup signals kubetest's process group, as a terminal does.
func (p *Process) SignalGroup(sig syscall.Signal) { _ = syscall.Kill(-p.Cmd.Process.Pid, sig) }

// Wait waits for kubetest to end.
func (p *Process) Wait() Outcome {
	<-p.ended
	return Outcome{Code: p.Cmd.ProcessState.ExitCode(), Stdout: p.stdout.String(), Stderr: p.stderr.String(), t: p.t}
}

// Expect fails the test unless the exit code is code and each text was printed.
func (o Outcome) Expect(code int, texts ...string) Outcome {
	o.t.Helper()
	all := o.Stdout + o.Stderr
	if o.Code != code {
		o.t.Fatalf("exit code %d, want %d:\n%s", o.Code, code, all)
	}
	for _, text := range texts {
		if !strings.Contains(all, text) {
			o.t.Fatalf("the output lacks %q:\n%s", text, all)
		}
	}
	return o
}

// Eventually polls until condition holds.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func withoutForks(do func() error) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return do()
}

type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
