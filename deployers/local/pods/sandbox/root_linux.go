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

const usualUmask = 0o022

// tree is a copy of a mount that is not attached yet.
type tree struct {
	Mount
	fd int
}

// setUpRoot changes to the container's root before it attaches the mounts,
// so that a link in the image cannot lead one of them out of it.
func (l launch) setUpRoot() error {
	unix.Umask(usualUmask)
	mounts := []Mount{{Source: "/sys", Target: "/sys", ReadOnly: true}}
	for _, device := range []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"} {
		mounts = append(mounts, Mount{Source: device, Target: device})
	}
	var trees []tree
	for _, m := range append(mounts, l.Mounts...) {
		fd, err := m.open()
		if err != nil {
			return fmt.Errorf("open the source of %s: %w", m.Target, err)
		}
		trees = append(trees, tree{m, fd})
	}
	slices.SortStableFunc(trees, func(a, b tree) int { return cmp.Compare(len(a.Target), len(b.Target)) }) // parents first
	return inOrder(l.changeRoot, setUpDevices,
		func() error { return attach(trees) },
		func() error { return os.MkdirAll(l.Dir, 0o755) },
		l.restrict)
}

func (m Mount) open() (fd int, err error) {
	path := m.Source
	if m.SubPath != "" {
		if err := m.makeSubPath(); err != nil {
			return 0, err
		}
		path += "/" + m.SubPath
	}
	return unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
}

// makeSubPath gives a new directory the mode of its volume, as a kubelet does.
func (m Mount) makeSubPath() error {
	root, err := os.OpenRoot(m.Source)
	if err != nil {
		return err
	}
	defer root.Close()
	if _, err := root.Stat(m.SubPath); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	volume, err := root.Stat(".")
	if err != nil {
		return err
	}
	return errors.Join(root.MkdirAll(m.SubPath, 0o755), root.Chmod(m.SubPath, volume.Mode()))
}

// mountOverlay mounts the image at "root" in dir, which takes the changes and becomes the working directory.
func (c Container) mountOverlay(dir string) error {
	return inOrder(
		func() error { return unix.Chdir(dir) },
		// The options of an overlay cannot hold every path.
		func() error {
			return errors.Join(os.Symlink(c.Root, "image"), os.Mkdir("changes", 0o755), os.Mkdir("work", 0o755))
		},
		// Unless it is volatile, its end waits for all that anybody has written to the disk.
		func() error {
			return mount("overlay", "root", 0, "lowerdir=image,upperdir=changes,workdir=work,userxattr,volatile")
		},
	)
}

// mountImage keeps the changes in memory where the disk cannot take them, as NFS and another overlay cannot.
func (l launch) mountImage() error {
	onDisk := l.mountOverlay(l.Scratch)
	if !errors.Is(onDisk, unix.EINVAL) {
		return onDisk
	}
	if err := mount("tmpfs", Memory, 0, ""); err != nil {
		return err
	}
	return l.mountOverlay(Memory)
}

// clearProc leaves a directory alone: to make it again, an overlay needs attributes that tmpfs has only from Linux 6.6.
func clearProc() error {
	if info, err := os.Lstat("proc"); err != nil || info.IsDir() {
		return nil
	}
	return os.Remove("proc")
}

func (l launch) changeRoot() error {
	return inOrder(l.mountImage,
		func() error { return unix.Chdir("root") },
		clearProc,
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
		mount("devpts", "/dev/pts", unix.MS_NOSUID|unix.MS_NOEXEC, "newinstance,ptmxmode=0666"),
		os.Symlink("pts/ptmx", "/dev/ptmx"), os.Symlink("/proc/self/fd", "/dev/fd"),
		os.Symlink("fd/0", "/dev/stdin"), os.Symlink("fd/1", "/dev/stdout"), os.Symlink("fd/2", "/dev/stderr"))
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
		// What belongs to a user whom the container lacks has its true mode already.
		if err := os.Chmod(path, mode); err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, unix.EOVERFLOW) {
			return err
		}
	}
	// When root runs the cluster, a container's root is the machine's to these files.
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
