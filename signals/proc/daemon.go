package proc

import (
	"errors"
	"fmt"
	"os"
)

// Start starts c as a daemon that outlives this process and appends its output
// to logPath. Reap(c.Owner) ends it. The channel yields its exit error, should
// it end while we still run.
func Start(c Command, logPath string) (<-chan error, error) {
	daemon, err := StartDaemon(c, logPath)
	if err != nil {
		return nil, err
	}
	return daemon.exited, nil
}

// Daemon is a process that StartDaemon started.
type Daemon struct {
	process *os.Process
	exited  chan error
}

// Lives reports whether the process has not ended.
func (d *Daemon) Lives() bool { return len(d.exited) == 0 }

// Kill ends the process alone, which is quicker than Reap, and returns when it is gone.
func (d *Daemon) Kill() {
	_ = d.process.Kill() // it may have ended
	d.exited <- <-d.exited
}

// StartDaemon is Start for a process that may be dismissed while we run.
func StartDaemon(c Command, logPath string) (*Daemon, error) {
	if c.Owner == "" {
		return nil, errors.New("a daemon needs an owner")
	}
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := c.prepare()
	cmd.Env = withTags(cmd.Env, c.Owner)
	cmd.Stdout, cmd.Stderr = log, log
	if cmd, err = launch(cmd); err != nil {
		return nil, fmt.Errorf("start %s: %w", c.name(), err)
	}
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	return &Daemon{cmd.Process, exited}, nil
}
