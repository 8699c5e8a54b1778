package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kubetest/kubetest/deployers/internal/fdpass"
	"github.com/kubetest/kubetest/deployers/internal/userns"
)

// launch is what a container's first process is told.
type launch struct {
	Container
	// Scratch is an empty directory for the container's changes.
	Scratch string
	IDs     int
}

// startContainer returns when the container's command has taken the place of becomeContainer.
func startContainer(ctx context.Context, container Container, ids int, streams Streams) (made outcome, err error) {
	if made.scratch, err = os.MkdirTemp(".", "container-"); err != nil {
		return made, err
	}
	var conn *net.UnixConn
	attr := syscall.SysProcAttr{Setsid: true, Setctty: container.Terminal, Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS}
	if container.Alone(ids) {
		made.process, conn, err = userns.Single(container.UID, container.GID).Spawn(ctx, containerRole, streams, attr)
	} else {
		made.process, conn, err = userns.Spawn(containerRole, streams, attr)
	}
	if err != nil {
		return made, fmt.Errorf("create the container's namespaces: %w", err)
	}
	defer conn.Close()
	var failure reply
	if err = fdpass.Send(conn, launch{container, made.scratch, ids}); err == nil {
		if _, err = fdpass.Receive(conn, &failure); errors.Is(err, io.EOF) {
			return made, nil
		}
	}
	_ = made.process.Kill()
	_, _ = made.process.Wait()
	if err != nil {
		return made, err
	}
	return made, errors.New(failure.Error)
}

// becomeContainer is the container's role. It answers only if it fails.
func becomeContainer(context.Context, []string) error {
	runtime.LockOSThread() // capabilities belong to a thread
	conn, err := userns.Parent()
	if err != nil {
		return err
	}
	var l launch
	if _, err := fdpass.Receive(conn, &l); err != nil {
		return err
	}
	if err := inOrder(l.setUpRoot, l.limitPrivileges, l.changeUser, l.dropCapabilities, l.execute); err != nil {
		return fdpass.Send(conn, reply{Error: err.Error()})
	}
	return nil
}

func (c Container) execute() error {
	if len(c.Args) == 0 {
		return c.replaceDir()
	}
	path, err := c.enter()
	if err != nil {
		return err
	}
	return &os.PathError{Op: "exec", Path: path, Err: syscall.Exec(path, c.Args, c.Env)}
}

// replaceDir does to the working directory what an overlay cannot on every file system.
func (c Container) replaceDir() error {
	if err := inOrder(func() error { return os.RemoveAll(c.Dir) }, func() error { return os.Mkdir(c.Dir, 0o755) }); err != nil {
		return fmt.Errorf("replace a directory of the image: %w", err)
	}
	return nil
}

// enter changes to the command's directory and finds its program. Its errors read as those of runc.
func (c Command) enter() (path string, err error) {
	if err := unix.Chdir(c.Dir); err != nil {
		return "", fmt.Errorf("chdir to cwd (%q): %w", c.Dir, err)
	}
	name := c.Args[0]
	if strings.Contains(name, "/") {
		return exec.LookPath(name)
	}
	for _, entry := range c.Env {
		if dirs, found := strings.CutPrefix(entry, "PATH="); found {
			for _, dir := range filepath.SplitList(dirs) {
				if path, err := exec.LookPath(dir + "/" + name); err == nil {
					return path, nil
				}
			}
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

func (c Command) keeps(capability string) bool {
	return slices.Contains(c.Capabilities, capability) || slices.Contains(c.Capabilities, "ALL")
}

// limitPrivileges bounds what the programs that this thread starts can have. The thread keeps its own.
func (c Command) limitPrivileges() error {
	for capability, name := range capabilityNames() {
		if c.keeps(name) {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, uintptr(capability), 0, 0, 0); err != nil {
			return fmt.Errorf("drop the capability %s: %w", name, err)
		}
	}
	if err := userns.DropInherited(); err != nil || !c.NoNewPrivileges {
		return err
	}
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}

// groups include the command's own, as under containerd.
func (c Command) groups(ids int) []int {
	groups := slices.DeleteFunc(append([]int{c.GID}, c.Groups...), func(group int) bool { return group >= ids })
	slices.Sort(groups)
	return slices.Compact(groups)
}

func (l launch) changeUser() error {
	if l.IDs == 1 || l.Alone(l.IDs) {
		return nil
	}
	return inOrder(
		func() error { return os.NewSyscallError("setgroups", syscall.Setgroups(l.groups(l.IDs))) },
		func() error { return os.NewSyscallError("setgid", syscall.Setgid(l.GID)) },
		func() error { return os.NewSyscallError("setuid", syscall.Setuid(l.UID)) },
	)
}

func (c Command) dropCapabilities() error {
	var kept [2]unix.CapUserData
	for capability, name := range capabilityNames() {
		if set := &kept[capability/32]; c.UID == 0 && c.keeps(name) {
			set.Permitted |= 1 << (capability % 32)
			set.Effective = set.Permitted
		}
	}
	return os.NewSyscallError("capset", unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &kept[0]))
}

// capabilityNames lists the capabilities by their numbers.
func capabilityNames() []string {
	return strings.Fields(`CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
		NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE
		SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE
		AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`)
}
