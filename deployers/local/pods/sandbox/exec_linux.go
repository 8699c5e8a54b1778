package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kubetest/kubetest/signals/proc"
)

// exec starts a command from a thread that has joined a container's namespaces.
func (s *server) exec(id int64, command Command, streams Streams) (process *os.Process, err error) {
	s.mu.Lock()
	container := s.processes[id]
	s.mu.Unlock()
	if container == nil {
		return nil, errors.New("the container is not running")
	}
	attr := &syscall.SysProcAttr{Setsid: true, Setctty: command.Terminal}
	if command.Alone(s.ids) { // no thread can join a user namespace, so the command gets a new one with the same IDs
		attr.Unshareflags = unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: command.UID, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: command.GID, Size: 1}}
	} else if s.ids > 1 {
		attr.Credential = &syscall.Credential{Uid: uint32(command.UID), Gid: uint32(command.GID)}
		for _, group := range command.groups(s.ids) {
			attr.Credential.Groups = append(attr.Credential.Groups, uint32(group))
		}
	}
	err = onOwnThread(func() error {
		if err := inOrder(func() error { return join(container) }, command.limitPrivileges); err != nil {
			return err
		}
		path, err := command.enter()
		if err == nil {
			process, err = proc.Spawn(path, command.Args, &os.ProcAttr{Env: command.Env, Files: streams[:], Sys: attr})
		}
		return err
	})
	return process, err
}

func join(container *os.Process) error {
	err := unix.Unshare(unix.CLONE_FS)
	if err == nil {
		unix.Umask(usualUmask)
		gone := container.WithHandle(func(pidfd uintptr) { err = unix.Setns(int(pidfd), unix.CLONE_NEWNS|unix.CLONE_NEWPID) })
		err = errors.Join(err, gone)
	}
	if err != nil {
		return fmt.Errorf("enter the container: %w", err)
	}
	return nil
}

// onOwnThread calls do on a thread that runs nothing afterwards, so do may change its namespaces.
func onOwnThread(do func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() == os.Getpid() { // /proc/self shows the main thread, which must stay as it is
			defer runtime.UnlockOSThread()
			done <- onOwnThread(do)
			return
		}
		done <- do()
	}()
	return <-done
}
