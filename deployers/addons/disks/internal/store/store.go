// Package store plays the cloud's disk service: it knows which disks exist and
// which node holds each. It lives in files, so that every process sees the same.
package store

import (
	"context"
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

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/internal/atomicfile"
)

// Driver is the name of the CSI driver, the provisioner and the attacher.
const Driver = control.DiskDriver

const recordVersion = 1

// A handle comes from a PersistentVolume, which anyone may write, and names a file.
var handlePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*$`)

func validHandle(handle string) bool { return len(handle) <= 128 && handlePattern.MatchString(handle) }

// Store is a directory of disks.
type Store struct {
	// Dir holds the records and the images. It must exist.
	Dir string
	// Images gives each disk a sparse file, named by Image, to hold its data.
	Images bool
	// DetachLag is the time from the first request for a detach to its end.
	DetachLag time.Duration
}

// Disk is the state of one disk. The zero value is a disk that does not exist.
type Disk struct {
	Version int   `json:"version"`
	Bytes   int64 `json:"bytes"`
	// Node holds the disk, until Leaves if that is set.
	Node   string    `json:"node,omitempty"`
	Leaves time.Time `json:"leaves,omitzero"`
}

// Exists reports whether the disk was created and not yet deleted.
func (d Disk) Exists() bool { return d.Version != 0 }

// Image returns the name, within Dir, of the file that holds a disk's data.
func Image(handle string) string { return handle + ".img" }

// Get returns a disk's present state.
func (s Store) Get(handle string) (Disk, error) {
	if !validHandle(handle) {
		return Disk{}, nil
	}
	data, err := os.ReadFile(s.record(handle))
	if errors.Is(err, fs.ErrNotExist) {
		return Disk{}, nil
	}
	var disk Disk
	if err == nil {
		err = json.Unmarshal(data, &disk)
	}
	if err == nil && disk.Version != recordVersion {
		err = fmt.Errorf("its record has version %d, and this kubetest reads %d", disk.Version, recordVersion)
	}
	if err != nil {
		return Disk{}, fmt.Errorf("read disk %s: %w", handle, err)
	}
	if !disk.Leaves.IsZero() && !time.Now().Before(disk.Leaves) {
		disk.Node, disk.Leaves = "", time.Time{}
	}
	return disk, nil
}

// Holders returns the set of nodes that hold a disk.
func (s Store) Holders() (map[string]bool, error) {
	entries, err := os.ReadDir(s.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	holders := map[string]bool{}
	for _, entry := range entries {
		if handle, isRecord := strings.CutSuffix(entry.Name(), ".json"); isRecord {
			disk, unreadable := s.Get(handle)
			if err = errors.Join(err, unreadable); disk.Node != "" {
				holders[disk.Node] = true
			}
		}
	}
	return holders, err
}

// Create makes an empty disk, unless it exists.
func (s Store) Create(ctx context.Context, handle string, bytes int64) error {
	if !validHandle(handle) {
		return fmt.Errorf("%q is not a disk name", handle)
	}
	return s.change(ctx, handle, func(disk Disk) error {
		if disk.Exists() {
			return nil
		}
		if s.Images {
			image := filepath.Join(s.Dir, Image(handle))
			if err := errors.Join(os.WriteFile(image, nil, 0o600), os.Truncate(image, bytes)); err != nil {
				_ = os.Remove(image)
				return fmt.Errorf("create disk %s: %w", handle, err)
			}
		}
		return s.save(handle, Disk{Version: recordVersion, Bytes: bytes})
	})
}

// Delete removes a disk that no node holds. An absent disk is success.
func (s Store) Delete(ctx context.Context, handle string) error {
	return s.change(ctx, handle, func(disk Disk) error {
		if !disk.Exists() {
			return nil
		}
		if disk.Node != "" {
			return fmt.Errorf("disk %s is still attached to %s", handle, disk.Node)
		}
		if err := os.Remove(filepath.Join(s.Dir, Image(handle))); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return os.Remove(s.record(handle))
	})
}

// Attach gives a disk to node. A disk has one node at a time.
func (s Store) Attach(ctx context.Context, handle, node string) error {
	return s.change(ctx, handle, func(disk Disk) error {
		switch {
		case !disk.Exists():
			return fmt.Errorf("disk %s does not exist", handle)
		case !disk.Leaves.IsZero():
			return fmt.Errorf("disk %s is still detaching from %s", handle, disk.Node)
		case disk.Node != "" && disk.Node != node:
			return fmt.Errorf("disk %s is attached to %s", handle, disk.Node)
		}
		disk.Node = node
		return s.save(handle, disk)
	})
}

// Detach starts taking a disk from node, unless that has begun, and returns how
// long it will still take: zero once node does not hold the disk.
func (s Store) Detach(ctx context.Context, handle, node string) (left time.Duration, err error) {
	err = s.change(ctx, handle, func(disk Disk) error {
		if disk.Node == "" || disk.Node != node {
			return nil
		}
		if !disk.Leaves.IsZero() {
			left = max(time.Until(disk.Leaves), 0)
			return nil
		}
		left, disk.Leaves = s.DetachLag, time.Now().Add(s.DetachLag)
		return s.save(handle, disk)
	})
	return left, err
}

// change runs edit while no other process or goroutine changes a disk.
func (s Store) change(ctx context.Context, handle string, edit func(Disk) error) error {
	lock := flock.New(filepath.Join(s.Dir, ".lock"))
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return fmt.Errorf("lock the disks: %w", err)
	}
	disk, err := s.Get(handle)
	if err != nil {
		return err
	}
	return edit(disk)
}

func (s Store) save(handle string, disk Disk) error {
	data, err := json.Marshal(disk)
	if err != nil {
		return err
	}
	return atomicfile.Write(s.record(handle), data, 0o600)
}

func (s Store) record(handle string) string { return filepath.Join(s.Dir, handle+".json") }
