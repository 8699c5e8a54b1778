package proc

import (
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const supervisorRole = "supervisor"

// The descriptors that a supervisor inherits.
const (
	ordersFD = iota + 3
	reportsFD
	firstOutputFD // the reading ends of the command's output, for a resident
)

// job is the first message to a supervisor; orders follow, each a signal. Gob carries
// arguments byte for byte, and they stay out of the supervisor's command line.
type job struct {
	Path        string
	Args, Env   []string
	Dir         string
	Leftovers   Leftovers
	Linger      time.Duration
	Tag         string // carried by the command's descendants alone
	Outputs     int    // how many descriptors there are from firstOutputFD
	ResidentEnv []string
}

// report is the supervisor's only answer.
type report struct {
	Outcome    outcome
	Keeps      bool // the supervisor stays, as a resident
	Err        string
	NotStarted bool
}

// supervised is a command whose parent is a supervisor, which outlives us if
// need be: when the pipe of orders closes, it kills the command.
type supervised struct {
	supervisor      *exec.Cmd
	orders, reports *os.File
	encoder         *gob.Encoder
	tag             string
}

func startSupervised(cmd *exec.Cmd, c Command, scope Scope, output *output) (child, error) {
	j := job{Path: cmd.Path, Args: cmd.Args, Dir: cmd.Dir, Leftovers: c.Leftovers, Linger: c.Linger, Tag: rand.Text()}
	var outputs []*os.File
	switch c.Leftovers {
	case KeepOnSuccess:
		outputs = output.duplicates()
		defer closeAll(outputs)
		j.Env, j.Outputs = withTags(cmd.Env, c.Owner, c.Part, j.Tag), len(outputs)
		j.ResidentEnv = withTags(nil, c.Owner, supervisorTag(c.Owner), c.Part, supervisorTag(c.Part))
	case KillGroup:
		j.Env = withTags(cmd.Env)
	default:
		j.Env = withTags(cmd.Env, scope.Tag, j.Tag)
	}

	ordersIn, orders, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer ordersIn.Close()
	reports, reportsOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, orders.Close())
	}
	defer reportsOut.Close()

	supervisor := ownRole(supervisorRole).prepare()
	supervisor.Env = withTags(supervisor.Env, scope.Tag, supervisorTag(scope.Tag))
	supervisor.Stdin, supervisor.Stdout, supervisor.Stderr = cmd.Stdin, cmd.Stdout, cmd.Stderr
	supervisor.ExtraFiles = append([]*os.File{ordersIn, reportsOut}, outputs...)
	if supervisor, err = launch(supervisor); err != nil {
		return nil, errors.Join(err, orders.Close(), reports.Close())
	}
	_ = ordersIn.Close() // so that writing to a dead supervisor fails
	s := supervised{supervisor, orders, reports, gob.NewEncoder(orders), j.Tag}
	_ = s.encoder.Encode(j) // wait reports a supervisor that died
	return s, nil
}

func (s supervised) signal(signal syscall.Signal) { _ = s.encoder.Encode(signal) }
func (s supervised) release()                     { _ = s.orders.Close() }

func (s supervised) wait() (outcome, error) {
	defer s.reports.Close()
	var r report
	lost := gob.NewDecoder(s.reports).Decode(&r)
	if r.Keeps {
		_, _ = io.Copy(io.Discard, s.reports) // it closes when the resident has its tags
		go func() { _ = s.supervisor.Wait() }()
		return r.Outcome, nil
	}
	exit := s.supervisor.Wait()
	switch {
	case lost != nil:
		return outcome{}, errors.Join(
			fmt.Errorf("its supervisor died: %w", errors.Join(exit, lost)),
			Reap(context.Background(), s.tag))
	case r.NotStarted:
		return r.Outcome, notStarted{errors.New(r.Err)}
	case r.Err != "":
		return r.Outcome, errors.New(r.Err)
	}
	return r.Outcome, nil
}
