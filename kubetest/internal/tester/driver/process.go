package driver

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"syscall"

	"github.com/kubetest/kubetest/signals/proc"
)

// Supervise runs a command of the batch so that nothing that it starts outlives it.
func (b Batch) Supervise(ctx context.Context, command proc.Command) error {
	var strays []string
	command.Leftovers, command.OnStray = proc.KillAll, func(name string) { strays = append(strays, name) }
	err := proc.Run(ctx, command.Through(b.Wrapper))
	if len(strays) > 0 {
		b.Recorder.Notice(fmt.Sprintf("killed the stray processes that %s left running: %s",
			command.Name, Abridge(strays, MaxListed, ", ")))
	}
	return err
}

// WriteScript writes an executable file.
func WriteScript(path, text string) error {
	// A process forked while the file is open for writing would keep it from being executed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(path, []byte(text), 0o700)
}

// Tee writes to each writer that is not nil, whatever the others' errors.
type Tee []io.Writer

func (t Tee) Write(p []byte) (int, error) {
	for _, w := range t {
		if w != nil {
			_, _ = w.Write(p)
		}
	}
	return len(p), nil
}

// Head keeps the first 16 KiB written to it.
type Head struct{ data []byte }

func (h *Head) Write(p []byte) (int, error) {
	const limit = 16 << 10
	h.data = append(h.data, p[:min(len(p), limit-len(h.data))]...)
	return len(p), nil
}

func (h *Head) String() string { return string(h.data) }

var flagError = regexp.MustCompile(`(?m)^(?:flag provided but not defined|flag needs an argument|invalid (?:boolean )?value|` +
	`unknown flag|stray words|unknown additional command line).*`)

// FlagError returns a test binary's complaint about a flag, or "". It comes
// before the usage text, which fills the tail that an error shows.
func (h *Head) FlagError() string { return string(flagError.Find(h.data)) }
