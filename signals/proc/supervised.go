package proc

import (
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
)

const supervisorRole = "supervisor"

// job is the first message to a supervisor; orders follow. Gob carries
// arguments byte for byte, and they stay out of the supervisor's command line.
type job struct {
	Path      string
	Args, Env []string
	Dir       string
	Leftovers Leftovers
	Tag       string // carried by the command's descendants alone
}

type order int

const (
	orderInterrupt order = iota + 1
	orderKill
)

// report is the supervisor's only answer.
type report struct {
	Outcome outcome
	Err     string
}

// supervised is a command whose parent is a supervisor, which outlives us if
// need be: when the pipe of orders closes, it kills the command.
type supervised struct {
	supervisor      *exec.Cmd
	orders, reports *os.File
	encoder         *gob.Encoder
	tag             string
}

func startSupervised(cmd *exec.Cmd, c Command, scope Scope) (child, error) {
	j := job{Path: cmd.Path, Args: cmd.Args, Dir: cmd.Dir, Leftovers: c.Leftovers, Tag: rand.Text()}
	switch c.Leftovers {
	case KeepOnSuccess:
		j.Env = withTags(cmd.Env, c.Owner, j.Tag)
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

	supervisor := Self(supervisorRole).prepare()
	supervisor.Env = withTags(supervisor.Env, scope.Tag, supervisorTag(scope.Tag))
	supervisor.Stdin, supervisor.Stdout, supervisor.Stderr = cmd.Stdin, cmd.Stdout, cmd.Stderr
	supervisor.ExtraFiles = []*os.File{ordersIn, reportsOut}
	if err := supervisor.Start(); err != nil {
		return nil, errors.Join(err, orders.Close(), reports.Close())
	}
	_ = ordersIn.Close() // so that writing to a dead supervisor fails
	s := supervised{supervisor, orders, reports, gob.NewEncoder(orders), j.Tag}
	_ = s.encoder.Encode(j) // wait reports a supervisor that died
	return s, nil
}

func (s supervised) interrupt() { _ = s.encoder.Encode(orderInterrupt) }
func (s supervised) kill()      { _ = s.encoder.Encode(orderKill) }

func (s supervised) wait() (outcome, error) {
	defer s.orders.Close()
	defer s.reports.Close()
	var r report
	lost := gob.NewDecoder(s.reports).Decode(&r)
	exit := s.supervisor.Wait()
	switch {
	case lost != nil:
		return outcome{}, errors.Join(
			fmt.Errorf("its supervisor died: %w", errors.Join(exit, lost)),
			Reap(context.Background(), s.tag))
	case r.Err != "":
		return r.Outcome, errors.New(r.Err)
	}
	return r.Outcome, nil
}
