package proc

import (
	"io"
	"os"
	"os/exec"
	"sync"
)

// launch starts a copy of cmd, and returns it. From its fork until it has a session of its own,
// a child is in our process group, where a Ctrl-C that is meant for us kills it. Such a child
// has not reached its program, so another takes its place.
func launch(cmd *exec.Cmd) (*exec.Cmd, error) {
	for {
		attempt := new(*cmd)
		executed := sync.OnceValue(func() bool { return !diedBeforeExec(attempt.Process.Pid) })
		if _, isFile := cmd.Stdin.(*os.File); cmd.Stdin != nil && !isFile {
			attempt.Stdin = guardedInput{cmd.Stdin, executed}
		}
		if err := attempt.Start(); err != nil || executed() {
			return attempt, err
		}
		_ = attempt.Wait() // it was killed
	}
}

// guardedInput is empty for a child that never ran, which keeps the input whole for the next one.
type guardedInput struct {
	input    io.Reader
	executed func() bool
}

func (g guardedInput) Read(p []byte) (int, error) {
	if !g.executed() {
		return 0, io.EOF
	}
	return g.input.Read(p)
}
