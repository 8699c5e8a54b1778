package ledger

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/kubetest/kubetest/internal/atomicfile"
)

const journalFile = "run.json"

// ErrAlive means that a run's process still lives.
var ErrAlive = errors.New("the run is alive")

// Recovery is what it takes to finish a run whose process died.
type Recovery struct {
	Schema int    `json:"schema"`
	Dump   string `json:"dump,omitempty"`
	// Sockets is a temporary directory of the run, outside the ledger because its path must be short.
	Sockets     string        `json:"sockets,omitempty"`
	DumpTimeout time.Duration `json:"dumpTimeout"`
	DownTimeout time.Duration `json:"downTimeout"`
	SkipDump    bool          `json:"skipDump,omitempty"`
	// Cleanups run at the end of the run, after Down, whatever becomes of its cluster.
	Cleanups []Cleanup `json:"cleanups,omitempty"`
	// Removes has the IDs of kept clusters that are to go, and that no run holds yet.
	Removes []string `json:"removes,omitempty"`
}

// Journal is a run's place in the ledger, held by its process or by whoever recovers it.
type Journal struct {
	ID string
	Recovery

	ledger Ledger
	dir    string
	lock   *flock.Flock
}

var idPattern = regexp.MustCompile(`^k[a-z2-7]{11}$`)

// NewID returns a unique string that is valid as a label value on every cloud.
func NewID() string { return "k" + strings.ToLower(rand.Text()[:11]) }

func (l Ledger) runsDir() string { return filepath.Join(l.Home, "runs") }

// Begin enters a run that lives as long as this process, or until End.
func (l Ledger) Begin(ctx context.Context) (*Journal, error) {
	r := &Journal{ID: NewID(), Recovery: Recovery{Schema: schema}, ledger: l}
	r.dir = filepath.Join(l.runsDir(), r.ID)
	r.lock = lockOn(r.dir)
	err := os.MkdirAll(l.runsDir(), 0o700)
	if err == nil {
		err = l.InTurn(ctx, func() error {
			if err := os.MkdirAll(r.WorkDir(), 0o700); err != nil {
				return err
			}
			return r.lock.Lock()
		})
	}
	if err != nil {
		_ = os.RemoveAll(r.dir)
		return nil, fmt.Errorf("open the ledger: %w; set KUBETEST_HOME to a directory with room that you can write to", err)
	}
	return r, nil
}

// BeginAside returns a run that can remove clusters although the ledger has no
// room for it, as when they have filled the disk. Nobody can recover it.
func (l Ledger) BeginAside() (*Journal, error) {
	dir, err := os.MkdirTemp("", "kubetest-")
	if err != nil {
		return nil, err
	}
	r := &Journal{ID: NewID(), Recovery: Recovery{Schema: schema}, ledger: l, dir: dir, lock: lockOn(dir)}
	return r, os.Mkdir(r.WorkDir(), 0o700)
}

// InTurn runs do while no other process does the like. It keeps a sweep, for one,
// from seeing a run between its creation and its lock. Calls must not nest.
func (l Ledger) InTurn(ctx context.Context, do func() error) error {
	turn := lockOn(l.runsDir())
	if _, err := turn.TryLockContext(ctx, time.Millisecond); err != nil {
		return err
	}
	defer turn.Close()
	return do()
}

// Runs returns the IDs of the runs in the ledger, alive or dead.
func (l Ledger) Runs() ([]string, error) {
	names, err := subdirectories(l.runsDir())
	var ids []string
	for _, name := range names {
		if idPattern.MatchString(name) {
			ids = append(ids, name)
		}
	}
	return ids, err
}

// Alive reports whether a run's process lives. When in doubt, it does.
func (l Ledger) Alive(ctx context.Context, id string) bool {
	free := false
	err := l.InTurn(ctx, func() (err error) {
		probe := lockOn(filepath.Join(l.runsDir(), id))
		defer probe.Close()
		free, err = probe.TryRLock()
		return err
	})
	return !free && !errors.Is(err, fs.ErrNotExist)
}

// AwaitEnd blocks until a run's process has ended, however it ends.
func (l Ledger) AwaitEnd(id string) error {
	probe := lockOn(filepath.Join(l.runsDir(), id))
	defer probe.Close()
	return probe.RLock()
}

// Recovering reports whether a process is finishing the dead run.
func (l Ledger) Recovering(id string) bool {
	return locked(filepath.Join(l.runsDir(), id, "work"))
}

// Adopt takes over a dead run. If another process is recovering it, Adopt waits
// for that one, and is fs.ErrNotExist if it finished.
func (l Ledger) Adopt(ctx context.Context, id string) (*Journal, error) {
	if l.Alive(ctx, id) {
		return nil, ErrAlive
	}
	r := &Journal{ID: id, ledger: l, dir: filepath.Join(l.runsDir(), id)}
	r.lock = lockOn(r.WorkDir())
	_, err := r.lock.TryLockContext(ctx, lockPoll)
	if errors.Is(err, fs.ErrNotExist) {
		_ = removeAll(r.dir) // End was cut short
	}
	if err == nil {
		_, err = os.Stat(r.WorkDir())
	}
	if err == nil {
		// Without a journal there are no reports to finish, but there may be clusters.
		if unread := readVersioned(filepath.Join(r.dir, journalFile), &r.Recovery); errors.Is(unread, errNewer) {
			err = unread
		}
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// WorkDir is the run's private scratch directory.
func (r *Journal) WorkDir() string { return filepath.Join(r.dir, "work") }

// Save writes the journal.
func (r *Journal) Save() error {
	data, err := json.MarshalIndent(r.Recovery, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(r.dir, journalFile), data, 0o600)
}

// End removes the run and its scratch files.
func (r *Journal) End() error {
	defer r.Close()
	if r.Sockets != "" {
		_ = os.RemoveAll(r.Sockets)
	}
	_ = os.Remove(filepath.Join(r.dir, journalFile))
	return removeAll(r.dir)
}

// Close lets go of the run and leaves it in the ledger.
func (r *Journal) Close() { _ = r.lock.Close() }
