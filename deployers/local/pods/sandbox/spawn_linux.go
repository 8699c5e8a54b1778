package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kubetest/kubetest/signals/proc"
)

const (
	sandboxRole   = "pod-sandbox"
	containerRole = "pod-container"
	// parentFD is the socket that both roles inherit.
	parentFD = 3
)

// Roles are the jobs that the binary must dispatch for this package.
func Roles() []proc.Role {
	return []proc.Role{{Name: sandboxRole, Main: serve}, {Name: containerRole, Main: becomeContainer}}
}

func spawn() (*os.Process, *net.UnixConn, error) {
	process, conn, err := spawnRole(sandboxRole, Streams{os.Stdin, os.Stderr, os.Stderr}, &syscall.SysProcAttr{
		Setsid:      true,
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
		UidMappings: single(0, os.Geteuid()), GidMappings: single(0, os.Getegid()),
	})
	if err != nil {
		return nil, nil, fmt.Errorf("create user, PID, mount and network namespaces: %w", err)
	}
	return process, conn, nil
}

// single maps one ID, which is all that a user without privileges may map.
func single(inside, outside int) []syscall.SysProcIDMap {
	return []syscall.SysProcIDMap{{ContainerID: inside, HostID: outside, Size: 1}}
}

// spawnRole runs this very program, even if its file has been replaced. The
// environment is inherited, and with it the tags by which proc.Reap finds a sandbox.
func spawnRole(role string, streams Streams, attr *syscall.SysProcAttr) (*os.Process, *net.UnixConn, error) {
	conn, theirs, err := socketPair()
	if err != nil {
		return nil, nil, err
	}
	defer theirs.Close()
	self := proc.Self(role)
	process, err := proc.Spawn("/proc/self/exe", append([]string{self.Path}, self.Args...), &os.ProcAttr{Files: append(streams[:], theirs), Sys: attr})
	if err != nil {
		_ = conn.Close()
		return nil, nil, errors.Unwrap(err) // the path says nothing
	}
	return process, conn, nil
}

func socketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	theirs = os.NewFile(uintptr(pair[1]), "socket")
	if ours, err = connection(os.NewFile(uintptr(pair[0]), "socket")); err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return ours, theirs, nil
}

// connection takes over a Unix socket.
func connection(file *os.File) (*net.UnixConn, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

// OpenTerminal returns the two ends of a new terminal.
func OpenTerminal() (outer, inner *os.File, err error) {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("open a terminal: %w", err)
	}
	outer = os.NewFile(uintptr(fd), "terminal")
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		inner, err = os.OpenFile(fmt.Sprintf("/dev/pts/%d", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		return nil, nil, errors.Join(err, outer.Close())
	}
	return outer, inner, nil
}
