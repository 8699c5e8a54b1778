package proc

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
)

// supervise is the supervisor role: it runs one job as the reaper of all its descendants.
func supervise(context.Context, []string) error {
	const ordersFD, reportsFD = 3, 4
	syscall.CloseOnExec(ordersFD)
	syscall.CloseOnExec(reportsFD)
	orders := gob.NewDecoder(os.NewFile(ordersFD, "orders"))
	var j job
	if err := orders.Decode(&j); err != nil {
		return fmt.Errorf("read the job: %w", err)
	}
	var r report
	var err error
	if r.Outcome, err = j.run(orders); err != nil {
		r.Err = err.Error()
	}
	return gob.NewEncoder(os.NewFile(reportsFD, "reports")).Encode(r)
}

func (j job) run(orders *gob.Decoder) (outcome, error) {
	if j.Leftovers != KillGroup {
		if err := adoptOrphans(); err != nil {
			return outcome{}, fmt.Errorf("become a subreaper: %w", err)
		}
	}
	cmd := Command{Path: j.Path, Dir: j.Dir, Env: j.Env, Stdin: os.Stdin}.prepare()
	cmd.Args, cmd.Stdout, cmd.Stderr = j.Args, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return outcome{}, err
	}
	pid := cmd.Process.Pid

	var stopped atomic.Bool
	go func() {
		for {
			var o order
			err := orders.Decode(&o)
			stopped.Store(true)
			if err != nil || o == orderKill {
				_ = syscall.Kill(-pid, syscall.SIGKILL)
				return
			}
			_ = syscall.Kill(-pid, syscall.SIGINT)
		}
	}()

	status, err := reapUntil(pid)
	if err != nil || j.Leftovers == KeepOnSuccess && status.ExitStatus() == 0 && !stopped.Load() {
		return outcome{Status: status}, err
	}
	// Killing a child hands its children to us, so this reaches the whole tree.
	self := os.Getpid()
	strays, err := killUntilGone(context.Background(), func(p process) bool {
		return p.group == pid || p.parent == self || hasTag(p.pid, j.Tag)
	})
	for reaped := 1; reaped > 0; {
		reaped, _ = syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
	}
	return outcome{Status: status, Strays: strays}, err
}

// reapUntil collects adopted orphans until pid itself ends.
func reapUntil(pid int) (syscall.WaitStatus, error) {
	for {
		var status syscall.WaitStatus
		ended, err := syscall.Wait4(-1, &status, 0, nil)
		if ended == pid || err != nil && !errors.Is(err, syscall.EINTR) {
			return status, err
		}
	}
}
