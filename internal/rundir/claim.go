package rundir

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kubetest/kubetest/artifacts/events"
)

var errHeld = errors.New("a live run holds the directory")

// Claim takes path, creating it if need be, as the directory of a new run. If a live run
// holds it, or a report would replace a file of the user's, Claim takes a new subdirectory, run-N.
// The files of an earlier run move to previous/N, unless this one continues it; all others stay as they are.
func Claim(ctx context.Context, path string, options Options) (*Dir, error) {
	d, err := claim(ctx, path, options)
	if err != nil {
		return nil, fmt.Errorf("use %s as the run directory: %w", path, err)
	}
	return d, nil
}

func claim(ctx context.Context, path string, options Options) (*Dir, error) {
	root, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(root, 0o755); err != nil {
		return nil, err
	}
	path = root
	lock, err := lockDir(path)
	diverted := "another run is using " + root
	if name := usersReport(root); err == nil && name != "" {
		diverted, err = filepath.Join(root, name)+" is not a run's", errors.Join(errHeld, lock.Close())
	}
	for n := 2; errors.Is(err, errHeld); n++ {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		path = filepath.Join(root, fmt.Sprintf("run-%d", n))
		if err = os.Mkdir(path, 0o755); err == nil {
			lock, err = lockDir(path)
		} else if errors.Is(err, fs.ErrExist) {
			if err = errHeld; continues(path, options.Continues) {
				lock, err = lockDir(path)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	d, err := begin(ctx, path, lock, options)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	if path != root {
		d.diverted = fmt.Sprintf("%s, so this run writes to %s", diverted, path)
	}
	return d, nil
}

func begin(ctx context.Context, path string, lock *os.File, options Options) (*Dir, error) {
	d := newDir(path, lock, &record{}, options)
	if !continues(path, options.Continues) {
		if err := setAside(path); err != nil {
			return nil, fmt.Errorf("move the earlier run aside: %w", err)
		}
	}
	if err := os.MkdirAll(d.join(logsDir), 0o755); err != nil {
		return nil, err
	}
	if err := d.noteOwnership(ctx); err != nil {
		return nil, err
	}
	if err := d.openRecord(); err != nil {
		return nil, err
	}
	d.since = nextTick(d.join(EventsFile))
	return d, nil
}

// continues reports whether the run in dir had one of the clusters.
func continues(dir string, clusterIDs []string) (found bool) {
	if len(clusterIDs) == 0 {
		return false
	}
	_, err := replay(filepath.Join(dir, EventsFile), func(e events.Event) bool {
		found = found || e.Cluster != nil && e.Cluster.ID != "" && slices.Contains(clusterIDs, e.Cluster.ID)
		return e.Run == nil || e.Run.ID != mergedID
	})
	return found && err == nil
}

// openRecord reads the events that the directory has, if any, and makes ready to add to them.
func (d *Dir) openRecord() error {
	file, err := os.OpenFile(d.join(EventsFile), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	length, err := replay(file.Name(), func(e events.Event) bool {
		d.fold.Add(e)
		return true
	})
	if err == nil {
		err = file.Truncate(length)
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	d.record.file = file
	d.reports.inherit()
	return nil
}

// nextTick returns a time of the file system's coarse clock that is later than
// every change so far and no later than any to come. It touches path to read that clock.
func nextTick(path string) time.Time {
	created := changed(path)
	for range 20 {
		if os.Chmod(path, 0o644) != nil || changed(path).After(created) {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return changed(path)
}

// changed returns when a file last changed. Unlike its modification time, copying and unpacking do not preserve that.
func changed(path string) time.Time {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return time.Time{}
	}
	return time.Unix(stat.Ctim.Unix())
}

// lockDir locks the directory itself, so that the lock dies with the process and leaves no file.
func lockDir(path string) (*os.File, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	// Some network file systems cannot lock a directory. A run there goes unguarded rather than not at all.
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, errors.Join(errHeld, dir.Close())
	}
	return dir, nil
}

// Reopen takes over the directory of a run that died, to append to its record
// and complete its reports. The observers get the new events only. While the
// run itself still holds the directory, Reopen waits.
func Reopen(ctx context.Context, path, runID string, options Options) (*Dir, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	for {
		// Asked first without the lock, which would turn a new run away from a directory that is not ours.
		if err := belongsTo(path, runID); err != nil {
			return nil, err
		}
		lock, err := lockDir(path)
		if err == nil {
			d, err := resume(path, runID, lock, options)
			if err != nil {
				return nil, errors.Join(err, lock.Close())
			}
			return d, nil
		}
		if !errors.Is(err, errHeld) {
			return nil, fmt.Errorf("reopen the run directory: %w", err)
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("reopen %s: %w: %w", path, errHeld, context.Cause(ctx))
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func belongsTo(path, runID string) error {
	var run *events.Run
	_, err := replay(filepath.Join(path, EventsFile), func(e events.Event) bool {
		run = cmp.Or(e.Run, run)
		return true
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.ENOTDIR) {
		return err
	}
	if run == nil || run.ID != runID {
		return fmt.Errorf("reopen %s: the run directory is gone or belongs to another run", path)
	}
	return nil
}

func resume(path, runID string, lock *os.File, options Options) (*Dir, error) {
	if err := belongsTo(path, runID); err != nil {
		return nil, err
	}
	d := newDir(path, lock, &record{}, options)
	if saved, err := os.ReadFile(d.join(ownershipFile)); err == nil {
		if err := json.Unmarshal(saved, &d.owner); err != nil {
			return nil, fmt.Errorf("%s: %w", d.join(ownershipFile), err)
		}
	}
	d.owner.Project = d.owner.Project || exists(d.join(".git"))
	if err := d.openRecord(); err != nil {
		return nil, err
	}
	d.since = d.fold.Latest().Started.Add(-clockSlack)
	return d, nil
}
