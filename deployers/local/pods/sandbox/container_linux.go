package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// startContainer returns when the container's command has taken the place of becomeContainer.
func startContainer(container Container, streams Streams) (*os.Process, error) {
	attr := &syscall.SysProcAttr{
		Setsid: true, Setctty: container.Terminal,
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNS,
		UidMappings: single(container.UID, 0), GidMappings: single(container.GID, 0),
	}
	for capability := range capabilityNames() { // any user but 0 would start without them
		attr.AmbientCaps = append(attr.AmbientCaps, uintptr(capability))
	}
	process, conn, err := spawnRole(containerRole, streams, attr)
	if err != nil {
		return nil, fmt.Errorf("create the container's namespaces: %w", err)
	}
	defer conn.Close()
	var failure reply
	if err = send(conn, container); err == nil {
		if _, err = receive(conn, &failure); errors.Is(err, io.EOF) {
			return process, nil
		}
	}
	_ = process.Kill()
	_, _ = process.Wait()
	if err != nil {
		return nil, err
	}
	return nil, errors.New(failure.Error)
}

// becomeContainer is the container's role. It answers only if it fails.
func becomeContainer(context.Context, []string) error {
	runtime.LockOSThread() // capabilities belong to a thread
	conn, err := connection(os.NewFile(parentFD, "sandbox"))
	if err != nil {
		return err
	}
	var c Container
	if _, err := receive(conn, &c); err != nil {
		return err
	}
	if err := inOrder(c.setUpRoot, c.dropPrivileges, c.execute); err != nil {
		return send(conn, reply{Error: err.Error()})
	}
	return nil
}

func (c Container) execute() error {
	if len(c.Args) == 0 {
		return nil
	}
	path, err := c.enter()
	if err != nil {
		return err
	}
	return &os.PathError{Op: "exec", Path: path, Err: syscall.Exec(path, c.Args, c.Env)}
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

func (c Container) dropPrivileges() error {
	var kept [2]unix.CapUserData
	for capability, name := range capabilityNames() {
		if !slices.Contains(c.Capabilities, name) && !slices.Contains(c.Capabilities, "ALL") {
			if err := unix.Prctl(unix.PR_CAPBSET_DROP, uintptr(capability), 0, 0, 0); err != nil {
				return fmt.Errorf("drop the capability %s: %w", name, err)
			}
		} else if c.UID == 0 {
			set := &kept[capability/32]
			set.Permitted |= 1 << (capability % 32)
			set.Effective = set.Permitted
		}
	}
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &kept[0]); err != nil || !c.NoNewPrivileges {
		return os.NewSyscallError("capset", err)
	}
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
}

// capabilityNames lists the capabilities by their numbers.
func capabilityNames() []string {
	return strings.Fields(`CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE
		NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE
		SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE
		AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`)
}
