package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"

	"github.com/kubetest/kubetest/deployers/internal/fdpass"
)

// HostConfig describes a host.
type HostConfig struct {
	// Dir is where the host's files are. The host removes it when it ends, since other users may own what is in it.
	Dir string
	// Address is the host's own, from which Uplink is used. Without one it has no way out.
	Address netip.Addr
	// Local holds further addresses that are the host's. Of Sandboxes, those that no sandbox has are unreachable.
	Local     []netip.Prefix
	Sandboxes netip.Prefix
	// OneUser declines a range of users.
	OneUser bool
}

type hostSettings struct {
	HostConfig
	IDs int
}

// Host is the machine that sandboxes run on, and the router between them. Its methods are safe for concurrent use.
type Host struct {
	client
	// IDs is how many users and groups it has, counted from 0. If that is one, WhyOneUser has the cause and the remedy.
	IDs        int
	WhyOneUser error
	// Uplink is where its default route ends: see package usernet. The caller closes it.
	Uplink *os.File

	ended chan struct{}
}

// Open returns a host that runs until it is closed, or this process ends.
func Open(ctx context.Context, config HostConfig) (*Host, error) {
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, err
	}
	h := &Host{ended: make(chan struct{})}
	process, err := h.spawn(ctx, config.OneUser)
	if err != nil {
		return nil, err
	}
	go func() {
		defer close(h.ended)
		_, _ = process.Wait()
	}()
	files, err := h.ask(ctx, request{SetUpHost: &hostSettings{config, h.IDs}})
	if err != nil {
		h.Close()
		return nil, err
	}
	if len(files) > 0 {
		h.Uplink = files[0]
	}
	return h, nil
}

// Close returns when every process of the host is gone, and its directory too.
func (h *Host) Close() {
	_ = h.control.Close()
	<-h.ended
}

// Done is closed when the host has ended.
func (h *Host) Done() <-chan struct{} { return h.ended }

// Listen opens a TCP port in the host's network.
func (h *Host) Listen(ctx context.Context, address string) (net.Listener, error) {
	return open(ctx, &h.client, request{Listen: &socket{"tcp", address}}, net.FileListener)
}

// ListenPacket opens a UDP port in the host's network.
func (h *Host) ListenPacket(ctx context.Context, address string) (net.PacketConn, error) {
	return open(ctx, &h.client, request{Listen: &socket{"udp", address}}, net.FilePacketConn)
}

// Spawn starts a program of this machine as the host's root. Of the command, only Args and Env count.
func (h *Host) Spawn(ctx context.Context, command Command, streams Streams) (*Process, error) {
	return h.start(ctx, request{Spawn: &command}, streams)
}

// Remove is os.RemoveAll for files of any of the host's users.
func (h *Host) Remove(ctx context.Context, path string) error {
	return h.tell(ctx, request{Remove: &path})
}

// Start returns a sandbox that runs until it, or the host, is closed.
func (h *Host) Start(ctx context.Context, config Config) (*Sandbox, error) {
	if err := os.MkdirAll(config.Dir, 0o755); err != nil {
		return nil, err
	}
	conn, _, files, err := h.call(ctx, request{Start: &config})
	if err != nil {
		return nil, err
	}
	s := &Sandbox{host: h, process: &Process{conn: conn}, path: config.Dir}
	if s.control, err = fdpass.Conn(files[0]); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	if files, err = s.ask(ctx, request{SetUp: &sandboxSettings{config, h.IDs}}); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.dir = files[0]
	return s, nil
}

// Owner is whose a file is, and its mode.
type Owner struct {
	UID, GID int
	Mode     fs.FileMode
}

// ownership has either Files or Shared.
type ownership struct {
	Root   string
	Files  map[string]Owner
	Shared *Owner
}

// Own gives files their owners and modes. Their paths are as they would be if root were /.
func (h *Host) Own(ctx context.Context, root string, files map[string]Owner) error {
	return h.tell(ctx, request{Own: &ownership{Root: root, Files: files}})
}

// RemoveAll removes the directory of a host that was killed.
func RemoveAll(ctx context.Context, dir string) error {
	if err := os.RemoveAll(dir); err == nil {
		return nil
	}
	h, err := Open(ctx, HostConfig{Dir: dir})
	if err != nil {
		return err
	}
	h.Close()
	return os.RemoveAll(dir)
}
