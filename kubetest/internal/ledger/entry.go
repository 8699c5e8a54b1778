package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/kubetest/kubetest/internal/atomicfile"
)

const (
	recordFile = "record.json"
	lockPoll   = 10 * time.Millisecond
	// busyWait outlasts a process that only looks at a cluster, or is just ending.
	busyWait = time.Second
)

var (
	// ErrTaken means that a cluster of that name is in the ledger.
	ErrTaken = errors.New("the name is taken")
	// ErrBusy means that a live run is using the cluster.
	ErrBusy = errors.New("another kubetest is using it")
)

// Entry is a Record whose lock we hold.
type Entry struct {
	Record

	run  *Journal
	dir  string
	lock *flock.Flock
	// turn and user are nil until TakeTurn.
	turn, user *flock.Flock
}

// lockOn returns a lock on a directory, which unlike a lock file cannot go stale.
func lockOn(dir string) *flock.Flock { return flock.New(dir, flock.SetFlag(os.O_RDONLY)) }

// Create adds a record. Its directory appears whole and already locked.
func (r *Journal) Create(record Record) (*Entry, error) {
	record.Schema = schema
	staged, final := filepath.Join(r.dir, "new-"+record.Ref.Name), r.ledger.clusterDir(record.Ref.Name)
	if err := errors.Join(os.MkdirAll(filepath.Join(staged, "state"), 0o700), os.MkdirAll(filepath.Dir(final), 0o700)); err != nil {
		return nil, err
	}
	entry := &Entry{Record: record, run: r, dir: staged, lock: lockOn(staged)}
	err := entry.lock.Lock()
	if err == nil {
		err = entry.write(atomicfile.Write)
	}
	if err == nil {
		err = os.Rename(staged, final)
	}
	if err != nil {
		entry.Close()
		if errors.Is(err, fs.ErrExist) {
			err = ErrTaken
		}
		return nil, fmt.Errorf("record cluster %s: %w", record.Ref.Name, err)
	}
	entry.dir = final
	return entry, nil
}

// Open locks a cluster for this run alone.
func (r *Journal) Open(ctx context.Context, name string) (*Entry, error) {
	return r.open(ctx, name, (*flock.Flock).TryLockContext)
}

// Share locks a cluster against removal; other runs may share it too.
func (r *Journal) Share(ctx context.Context, name string) (*Entry, error) {
	return r.open(ctx, name, (*flock.Flock).TryRLockContext)
}

// locking is one of the ways in which a lock is tried.
type locking func(*flock.Flock, context.Context, time.Duration) (bool, error)

func (r *Journal) open(ctx context.Context, name string, try locking) (*Entry, error) {
	dir := r.ledger.clusterDir(name)
	entry := &Entry{run: r, dir: dir, lock: lockOn(dir)}
	before, err := r.ledger.Read(name)
	if err == nil {
		wait, cancel := context.WithTimeout(ctx, busyWait)
		defer cancel()
		if _, err = try(entry.lock, wait, lockPoll); wait.Err() != nil && err != nil {
			err = cmp.Or(context.Cause(ctx), ErrBusy)
		}
	}
	if err == nil {
		entry.Record, err = r.ledger.Read(name)
	}
	if err == nil && entry.Ref.ID != before.Ref.ID {
		err = ErrBusy // we locked its predecessor
	}
	if err != nil {
		entry.Close()
		return nil, fmt.Errorf("cluster %s: %w", name, err)
	}
	return entry, nil
}

// InUse reports whether a process holds or shares the cluster.
func (l Ledger) InUse(name string) bool { return locked(l.clusterDir(name)) }

func locked(dir string) bool {
	probe := lockOn(dir)
	defer probe.Close()
	free, err := probe.TryLock()
	return !free && err == nil
}

// Save writes the record so that it survives a crash of the process.
func (e *Entry) Save() error { return e.write(atomicfile.Write) }

// SaveDurably writes the record so that it survives a crash of the machine.
func (e *Entry) SaveDurably() error {
	if err := e.write(atomicfile.WriteDurable); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(e.dir))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

func (e *Entry) write(write func(string, []byte, fs.FileMode) error) error {
	data, err := json.MarshalIndent(e.Record, "", "  ")
	if err != nil {
		return err
	}
	return write(filepath.Join(e.dir, recordFile), data, 0o600)
}

// Amend runs change on the freshly read record while no run that shares the
// cluster can do the same. Change saves what it changes.
func (e *Entry) Amend(ctx context.Context, change func() error) error {
	lock := flock.New(filepath.Join(e.dir, "amend.lock"))
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return err
	}
	defer lock.Close()
	record, err := e.run.ledger.Read(e.Ref.Name)
	if err != nil {
		return err
	}
	e.Record = record
	return change()
}

// Delete removes the record and the cluster's state, and releases the lock.
func (e *Entry) Delete() error {
	defer e.Close()
	trash := filepath.Join(e.run.dir, "old-"+e.Ref.ID)
	if err := os.Rename(e.dir, trash); err != nil {
		trash = e.dir // renaming can fail on a full disk
	}
	return removeAll(trash)
}

// Close releases the locks.
func (e *Entry) Close() {
	if e.user != nil {
		_, _ = e.user.Close(), e.turn.Close()
	}
	_ = e.lock.Close()
}

// removeAll also removes directories that a deployer or a test made read-only.
func removeAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
