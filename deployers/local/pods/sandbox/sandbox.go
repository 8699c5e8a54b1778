// Package sandbox runs processes in Linux namespaces, without privileges. It knows nothing of Kubernetes.
//
// A host is this binary in a role of its own, as the first process of new user, PID, mount and network namespaces.
// It starts sandboxes, each in further PID, mount, network, IPC and UTS namespaces, and they start containers,
// each in further PID and mount namespaces. When its parent closes its socket or dies, a host ends them all.
package sandbox

import (
	"context"
	"net/netip"
	"os"
	"strconv"
	"syscall"
)

// Memory, in a sandbox's directory, is a file system in memory that the sandbox alone sees.
const Memory = "memory"

// Config describes a sandbox.
type Config struct {
	// Dir, in the host's directory, is made for the sandbox and removed with it.
	Dir      string
	Hostname string
	// Address is that of the sandbox's eth0, and Gateway that of the host at its other end.
	// Without them the sandbox shares the host's network.
	Address, Gateway netip.Addr
	// Sysctls are set in the sandbox's namespaces. A name has dots or slashes.
	Sysctls map[string]string
}

type sandboxSettings struct {
	Config
	IDs int
}

// Sandbox is a running sandbox. Its methods are safe for concurrent use.
type Sandbox struct {
	client
	host    *Host
	process *Process
	path    string
	dir     *os.File
}

// Command is a program to run, and as whom. If the host lacks that user or group, the
// program gets a user namespace of its own, in which it is the only user and owns root's files.
type Command struct {
	Args, Env []string
	Dir       string
	UID, GID  int
	// Groups are further groups. Those that the host lacks are left out.
	Groups []int
	// Capabilities are those that the user 0 keeps, by their names without "CAP_". "ALL" is every one.
	Capabilities    []string
	NoNewPrivileges bool
	// Terminal says that the standard streams are a terminal, which is to control the process.
	Terminal bool
}

// Alone says whether the command is the only user of its container, on a host with so many IDs.
func (c Command) Alone(ids int) bool { return max(c.UID, c.GID) >= ids }

// Container is a command on a root directory of its own. Without Args it only tries what programs do to their files, and exits.
type Container struct {
	Command
	// Root holds the image's files. The container's changes to them go to the sandbox's directory.
	Root string
	// Modes replaces the permissions of paths in Root.
	Modes        map[string]os.FileMode
	ReadOnlyRoot bool
	Mounts       []Mount
}

// Mount shows a file or directory in a container.
type Mount struct {
	// Source is absolute, or relative to Sandbox.Dir.
	Source, Target string
	// SubPath, if set, is the part of Source to show. It is made if it is missing, and cannot lead out of Source.
	SubPath  string
	ReadOnly bool
}

// Streams are a process's standard input, output and error. The caller closes its copies.
type Streams [3]*os.File

// Dir is the path by which this process sees the sandbox's directory as the sandbox does, until Close.
func (s *Sandbox) Dir() string { return "/proc/self/fd/" + strconv.Itoa(int(s.dir.Fd())) }

// Close returns when every process and file of the sandbox is gone. It may be called once.
func (s *Sandbox) Close() error {
	_, _ = s.control.Close(), s.dir.Close()
	s.process.Signal(syscall.SIGKILL)
	s.process.Wait()
	return s.host.Remove(context.Background(), s.path)
}

// Run starts a container, whose command is its process 1.
func (s *Sandbox) Run(ctx context.Context, container Container, streams Streams) (*Process, error) {
	return s.start(ctx, request{Run: &container}, streams)
}

// Exec starts a command inside a container that Run started.
func (s *Sandbox) Exec(ctx context.Context, container *Process, command Command, streams Streams) (*Process, error) {
	return s.start(ctx, request{Exec: &command, In: container.id}, streams)
}

// Share gives a directory, with all that is in it and will be, to a group, and adds rights to the
// mode of each file, as a kubelet does for fsGroup. The path is as a Mount's Source.
func (s *Sandbox) Share(ctx context.Context, path string, group int, rights os.FileMode) error {
	return s.tell(ctx, request{Own: &ownership{Root: path, Shared: &Owner{UID: -1, GID: group, Mode: rights}}})
}
