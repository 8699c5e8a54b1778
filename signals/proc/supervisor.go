package proc

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

// supervise is the supervisor role: it runs one job as the reaper of all its descendants.
func supervise(context.Context, []string) error {
	runtime.LockOSThread() // the parent-death signal follows the thread that forked
	ordersFile, reports := os.NewFile(ordersFD, "orders"), os.NewFile(reportsFD, "reports")
	defer closeAll([]*os.File{ordersFile, reports})
	orders := gob.NewDecoder(ordersFile)
	var j job
	if err := orders.Decode(&j); err != nil {
		return fmt.Errorf("read the job: %w", err)
	}
	for fd := ordersFD; fd < firstOutputFD+j.Outputs; fd++ {
		syscall.CloseOnExec(fd)
	}
	r, err := j.run(orders)
	if err != nil {
		r.Err = err.Error()
	}
	if err := gob.NewEncoder(reports).Encode(r); !r.Keeps {
		return err
	}
	return j.becomeResident()
}

func (j job) run(orders *gob.Decoder) (report, error) {
	if j.Leftovers != KillGroup {
		if err := adoptOrphans(); err != nil {
			return report{NotStarted: true}, fmt.Errorf("become a subreaper: %w", err)
		}
	}
	cmd := Command{Path: j.Path, Dir: j.Dir, Env: j.Env, Stdin: os.Stdin}.prepare()
	cmd.Args, cmd.Stdout, cmd.Stderr = j.Args, os.Stdout, os.Stderr
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return report{NotStarted: true}, err
	}
	pid := cmd.Process.Pid

	var stopped atomic.Bool
	go func() {
		for {
			signal := syscall.SIGKILL // if the pipe has closed
			_ = orders.Decode(&signal)
			stopped.Store(true)
			if _ = syscall.Kill(-pid, signal); signal == syscall.SIGKILL {
				return
			}
		}
	}()

	status, err := reapUntil(pid)
	if err != nil {
		return report{}, err
	}
	if j.Leftovers == KeepOnSuccess && status.ExitStatus() == 0 && !stopped.Load() {
		return report{Outcome: outcome{Status: status}, Keeps: reapEnded()}, nil
	}
	// Where orphans cannot be adopted, the group shows whether any are left.
	for end := time.Now().Add(j.Linger); time.Now().Before(end) && !stopped.Load() && (reapEnded() || syscall.Kill(-pid, 0) == nil); {
		time.Sleep(5 * time.Millisecond)
	}
	if adoptsOrphans && j.Leftovers != KillGroup && !reapEnded() {
		return report{Outcome: outcome{Status: status}}, nil // whatever had outlived the command would be our child
	}
	// Killing a child hands its children to us, so this reaches the whole tree.
	self := os.Getpid()
	strays, err := killUntilGone(context.Background(), func(p process) bool {
		return p.group == pid || p.parent == self || hasTag(p.pid, j.Tag)
	})
	reapEnded()
	return report{Outcome: outcome{Status: status, Strays: strays}}, err
}

// reapEnded collects the children that have ended, and reports whether others still run.
func reapEnded() bool {
	for {
		if pid, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); pid <= 0 {
			return err == nil
		}
	}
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
