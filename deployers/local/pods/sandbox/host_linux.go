package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kubetest/kubetest/deployers/internal/fdpass"
	"github.com/kubetest/kubetest/deployers/internal/userns"
)

// spawn makes do with one user where it cannot have more.
func (h *Host) spawn(ctx context.Context, oneUser bool) (process *os.Process, err error) {
	try := func(mapping userns.Mapping) {
		h.IDs = mapping.IDs()
		process, h.control, err = mapping.Spawn(ctx, hostRole, ownStreams(), syscall.SysProcAttr{
			Setsid: true, Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET,
		})
	}
	mapping, why := userns.Widest()
	if oneUser {
		mapping, why = userns.Single(0, 0), errors.New("no more were asked for")
	}
	if try(mapping); err != nil && why == nil {
		why = err
		try(userns.Single(0, 0))
	}
	if h.WhyOneUser = why; err != nil {
		return nil, fmt.Errorf("create user, PID, mount and network namespaces: %w", err)
	}
	return process, nil
}

func ownStreams() Streams { return Streams{os.Stdin, os.Stderr, os.Stderr} }

// serveHost is the host's role. It removes its files itself, since the user alone may not be able to.
func serveHost(ctx context.Context, _ []string) error {
	if os.Getpid() != 1 {
		return errors.New("a host must be the first process of its PID namespace")
	}
	var s server
	err := s.serve(ctx)
	for waited := error(nil); !errors.Is(waited, unix.ECHILD); {
		_ = unix.Kill(-1, unix.SIGKILL) // all others in the namespace
		_, waited = unix.Wait4(-1, nil, 0, nil)
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}

// setUpHost returns the uplink, if there is to be one.
func setUpHost(settings hostSettings) ([]*os.File, error) {
	if err := mountOwnProc(); err != nil || !settings.Address.IsValid() {
		return nil, err
	}
	uplink, err := setUpRouter(settings)
	if err != nil {
		return nil, fmt.Errorf("set up the network: %w", err)
	}
	return []*os.File{uplink}, nil
}

func mountOwnProc() error {
	if err := mount("", "/", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	return mount("proc", "/proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
}

// startSandbox returns the sandbox's process, and the socket for requests to it.
func startSandbox(config Config) (outcome, error) {
	attr := syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS}
	if config.Address.IsValid() {
		attr.Cloneflags |= unix.CLONE_NEWNET
	}
	process, conn, err := userns.Spawn(sandboxRole, ownStreams(), attr)
	if err != nil {
		return outcome{}, fmt.Errorf("create the sandbox's namespaces: %w", err)
	}
	control, err := fdpass.FileOf(conn)
	if err == nil && config.Address.IsValid() {
		err = plugIn(process.Pid, config)
	}
	if err != nil {
		_, _ = control.Close(), process.Kill()
		_, _ = process.Wait()
		return outcome{}, err
	}
	return outcome{process: process, files: []*os.File{control}}, nil
}

// setUpSandbox returns the sandbox's directory, which becomes the working directory.
func setUpSandbox(settings sandboxSettings) ([]*os.File, error) {
	err := inOrder(mountOwnProc,
		func() error { return unix.Chdir(settings.Dir) },
		func() error { return mount("tmpfs", Memory, 0, "mode=0755") },
		func() error { return os.NewSyscallError("sethostname", unix.Sethostname([]byte(settings.Hostname))) },
		func() error { return setUpNetwork(settings) },
		func() error { return setSysctls(settings.Sysctls) },
	)
	if err != nil {
		return nil, err
	}
	dir, err := os.Open(".")
	return []*os.File{dir}, err
}

func (o ownership) apply() error {
	root, err := os.OpenRoot(o.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	if o.Shared != nil {
		return share(root, *o.Shared)
	}
	for name, owner := range o.Files {
		if err := owner.apply(root, "."+name); err != nil {
			return err
		}
	}
	return nil
}

// apply sets the mode last, since a change of owner takes the set-user-ID bit away.
func (o Owner) apply(root *os.Root, name string) error {
	if err := root.Lchown(name, o.UID, o.GID); err != nil || o.Mode&fs.ModeSymlink != 0 {
		return err
	}
	return root.Chmod(name, o.Mode)
}

func share(root *os.Root, shared Owner) error {
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err != nil {
			return err
		}
		owner := shared
		if owner.Mode |= info.Mode(); info.IsDir() {
			owner.Mode |= fs.ModeSetgid | 0o110
		}
		return owner.apply(root, name)
	})
}
