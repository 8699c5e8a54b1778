// Package signals turns INT, TERM and HUP into levels of urgency.
package signals

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Level is how often the user has asked us to stop.
type Level int

const (
	// Stop ends the running step politely.
	Stop Level = iota + 1
	// Kill ends it at once and skips the log dump.
	Kill
	// Leave hands teardown to the guardian.
	Leave
)

// burst is the gap below which signals count as one. Prow aborts a job with
// INT and TERM back to back.
const burst = time.Second

// Interrupt is a request to stop. As an error it is the cause of a cancelled context.
type Interrupt struct {
	Level  Level
	Signal syscall.Signal
}

func (i Interrupt) Error() string { return "interrupted by " + unix.SignalName(i.Signal) }

// Watch delivers each level once, in order, until stop is called. It also keeps
// a closed stdout or stderr from killing the process.
func Watch() (interrupts <-chan Interrupt, stop func()) {
	received, brokenPipes := make(chan os.Signal, 8), make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE) // unlike Ignore, children do not inherit this
	signal.Notify(received, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // nohup is a request to outlive the terminal
		signal.Notify(received, syscall.SIGHUP)
	}
	levels, done := make(chan Interrupt, Leave), make(chan struct{})
	go func() {
		var count counter
		for {
			select {
			case <-done:
				return
			case sig := <-received:
				if count.raise(time.Now()) {
					levels <- Interrupt{count.level, sig.(syscall.Signal)}
				}
			}
		}
	}()
	// The handlers stay: a late signal must not replace the exit code that the reports state.
	return levels, func() { close(done) }
}

type counter struct {
	level Level
	last  time.Time
}

// raise notes a signal and reports whether it began a new level.
func (c *counter) raise(at time.Time) bool {
	apart := c.level == 0 || at.Sub(c.last) >= burst
	c.last = at
	if !apart || c.level == Leave {
		return false
	}
	c.level++
	return true
}
