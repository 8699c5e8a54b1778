package userns

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kubetest/kubetest/deployers/internal/fdpass"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	// parentFD is the socket that a role inherits.
	parentFD = 3
	// capabilities is how many Linux has had since 5.9.
	capabilities = unix.CAP_CHECKPOINT_RESTORE + 1
)

// Widest makes this process root, among as many users as it may have. The error says why there is only one.
func Widest() (Mapping, error) {
	if os.Geteuid() == 0 {
		if m := Same(); m.IDs() > 1 {
			return m, nil
		}
		return Single(0, 0), errors.New("kubetest itself runs in a namespace with one user")
	}
	name := strconv.Itoa(os.Geteuid())
	if account, err := user.LookupId(name); err == nil {
		name = account.Username
	}
	m := subordinate(os.DirFS("/"), name, os.Geteuid(), os.Getegid())
	if m.IDs() == 1 {
		return Single(0, 0), fmt.Errorf("/etc/subuid and /etc/subgid grant %s no IDs; add them with: "+
			"sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 %[1]s", name)
	}
	if _, err := proc.LookPath("newuidmap", "/", os.Environ()); err != nil {
		return Single(0, 0), errors.New("newuidmap is missing; install the package uidmap, or shadow-utils")
	}
	return m, nil
}

// Spawn runs a role with every capability in a new user namespace, and in those that attr names. The
// role must do nothing until it has read a message from Parent, whose other end is returned.
func (m Mapping) Spawn(
	ctx context.Context, role string, streams [3]*os.File, attr syscall.SysProcAttr,
) (*os.Process, *net.UnixConn, error) {
	attr.Cloneflags |= unix.CLONE_NEWUSER
	for capability := range uintptr(capabilities) { // any user but 0 would lose them in exec
		attr.AmbientCaps = append(attr.AmbientCaps, capability)
	}
	if !m.helped {
		attr.UidMappings, attr.GidMappings, attr.GidMappingsEnableSetgroups = forClone(m.Users), forClone(m.Groups), m.IDs() > 1
	}
	process, conn, err := Spawn(role, streams, attr)
	if err != nil || !m.helped {
		return process, conn, err
	}
	if err := errors.Join(runHelper(ctx, "newuidmap", process, m.Users), runHelper(ctx, "newgidmap", process, m.Groups)); err != nil {
		_, _ = conn.Close(), process.Kill()
		_, _ = process.Wait()
		return nil, nil, err
	}
	return process, conn, nil
}

func forClone(ranges []Range) (maps []syscall.SysProcIDMap) {
	for _, r := range ranges {
		maps = append(maps, syscall.SysProcIDMap{ContainerID: r.Inside, HostID: r.Outside, Size: r.Size})
	}
	return maps
}

func runHelper(ctx context.Context, helper string, process *os.Process, ranges []Range) error {
	args := []string{strconv.Itoa(process.Pid)}
	for _, r := range ranges {
		args = append(args, strconv.Itoa(r.Inside), strconv.Itoa(r.Outside), strconv.Itoa(r.Size))
	}
	return proc.Run(ctx, proc.Command{Path: helper, Args: args, Leftovers: proc.KillGroup})
}

// Spawn runs a role of this very program, even if its file has been replaced, in the user namespace
// of this process. The environment is inherited, and with it the tags by which proc.Reap finds it.
func Spawn(role string, streams [3]*os.File, attr syscall.SysProcAttr) (*os.Process, *net.UnixConn, error) {
	conn, theirs, err := fdpass.Pair()
	if err != nil {
		return nil, nil, err
	}
	defer theirs.Close()
	self := proc.Self(role)
	argv := append([]string{self.Path}, self.Args...)
	process, err := proc.Spawn("/proc/self/exe", argv, &os.ProcAttr{Files: append(streams[:], theirs), Sys: &attr})
	if err != nil {
		_ = conn.Close()
		return nil, nil, errors.Unwrap(err) // the path says nothing
	}
	return process, conn, nil
}

// Parent returns a role's connection to the process that spawned it. It may be called once.
func Parent() (*net.UnixConn, error) { return fdpass.Conn(os.NewFile(parentFD, "parent")) }

// DropInherited keeps the programs that this thread starts from getting the capabilities that Spawn gave.
func DropInherited() error {
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0
	return os.NewSyscallError("capset", unix.Capset(&header, &sets[0]))
}

// ExitCode is 128 plus the signal's number for a process that was killed.
func ExitCode(state *os.ProcessState) int {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
