package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// scratchDir, in the sandbox's directory, is where each container mounts what it alone sees.
const scratchDir = ".container"

// tree is a copy of a mount that is not attached yet.
type tree struct {
	Mount
	fd int
}

// setUpRoot changes to the container's root before it attaches the mounts,
// so that a link in the image cannot lead one of them out of it.
func (c Container) setUpRoot() error {
	unix.Umask(0o022)
	mounts := []Mount{{Source: "/sys", Target: "/sys", ReadOnly: true}}
	for _, device := range []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"} {
		mounts = append(mounts, Mount{Source: device, Target: device})
	}
	var trees []tree
	for _, m := range append(mounts, c.Mounts...) {
		fd, err := unix.OpenTree(unix.AT_FDCWD, m.Source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
		if err != nil {
			return fmt.Errorf("open the source of %s: %w", m.Target, err)
		}
		trees = append(trees, tree{m, fd})
	}
	slices.SortStableFunc(trees, func(a, b tree) int { return cmp.Compare(len(a.Target), len(b.Target)) }) // parents first
	return inOrder(c.changeRoot, setUpDevices,
		func() error { return attach(trees) },
		func() error { return os.MkdirAll(c.Dir, 0o755) },
		c.restrict)
}

func (c Container) changeRoot() error {
	return inOrder(
		func() error { return mount("tmpfs", scratchDir, 0, "") },
		func() error { return unix.Chdir(scratchDir) },
		// The options of an overlay cannot hold every path.
		func() error {
			return errors.Join(os.Symlink(c.Root, "image"), os.Mkdir("changes", 0o755), os.Mkdir("work", 0o755))
		},
		func() error {
			return mount("overlay", "root", 0, "lowerdir=image,upperdir=changes,workdir=work,userxattr")
		},
		func() error { return errors.Join(os.RemoveAll("root/proc"), unix.Chdir("root")) },
		// Linux mounts a new /proc only while the old one is in view.
		func() error { return mount("proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "") },
		func() error { return os.NewSyscallError("pivot_root", unix.PivotRoot(".", ".")) },
		func() error { return os.NewSyscallError("umount", unix.Unmount(".", unix.MNT_DETACH)) },
		func() error { return unix.Chdir("/") },
	)
}

func setUpDevices() error {
	if err := mount("tmpfs", "/dev", unix.MS_NOSUID, "mode=0755"); err != nil {
		return err
	}
	return errors.Join(
		mount("devpts", "/dev/pts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666"), os.Symlink("pts/ptmx", "/dev/ptmx"),
		os.Symlink("/proc/self/fd", "/dev/fd"), os.Symlink("fd/0", "/dev/stdin"), os.Symlink("fd/1", "/dev/stdout"), os.Symlink("fd/2", "/dev/stderr"))
}

// attach makes mounts read-only last, since one may hold the place of another.
func attach(trees []tree) error {
	for _, t := range trees {
		err := t.makeTarget()
		if err == nil {
			err = unix.MoveMount(t.fd, "", unix.AT_FDCWD, t.Target, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS)
		}
		if err != nil {
			return fmt.Errorf("mount at %q: %w", t.Target, err)
		}
	}
	for _, t := range trees {
		if !t.ReadOnly {
			continue
		}
		flags := uint(unix.AT_EMPTY_PATH)
		if filepath.IsAbs(t.Source) { // the machine's own, with all that is mounted in it
			flags |= unix.AT_RECURSIVE
		}
		if err := makeReadOnly(t.fd, "", flags); err != nil {
			return err
		}
	}
	return nil
}

func (t tree) makeTarget() error {
	var source unix.Stat_t
	if err := unix.Fstat(t.fd, &source); err != nil {
		return err
	}
	if source.Mode&unix.S_IFMT == unix.S_IFDIR {
		return os.MkdirAll(t.Target, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(t.Target), 0o755); err != nil {
		return err
	}
	if _, err := os.Stat(t.Target); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(t.Target, nil, 0o644)
}

func (c Container) restrict() error {
	root := mountOf("/")
	for path, mode := range c.Modes {
		if mountOf(path) != root {
			continue // a mount hides it, and would get the mode in its place
		}
		if err := os.Chmod(path, mode); err != nil {
			return err
		}
	}
	// When root runs the cluster, every container's user is the machine's root to these files.
	for _, path := range []string{"/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus", "/proc/fs"} {
		err := unix.Mount(path, path, "", unix.MS_BIND|unix.MS_REC, "")
		if err == nil {
			err = makeReadOnly(unix.AT_FDCWD, path, unix.AT_RECURSIVE)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("protect %s: %w", path, err)
		}
	}
	if c.ReadOnlyRoot {
		return makeReadOnly(unix.AT_FDCWD, "/", 0)
	}
	return nil
}

// mountOf is 0 for a path that does not exist.
func mountOf(path string) uint64 {
	var at unix.Statx_t
	_ = unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_MNT_ID, &at)
	return at.Mnt_id
}

func makeReadOnly(dir int, path string, flags uint) error {
	return os.NewSyscallError("mount_setattr", unix.MountSetattr(dir, path, flags, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
}

func mount(kind, target string, flags uintptr, options string) error {
	err := os.MkdirAll(target, 0o755)
	if err == nil {
		err = unix.Mount(kind, target, kind, flags, options)
	}
	if err != nil {
		return fmt.Errorf("mount %s at %s: %w", cmp.Or(kind, "privately"), target, err)
	}
	return nil
}
