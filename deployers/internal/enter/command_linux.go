package enter

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/kubetest/kubetest/deployers/internal/fdpass"
	"github.com/kubetest/kubetest/deployers/internal/usernet"
	"github.com/kubetest/kubetest/deployers/internal/userns"
)

func loopback() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

// ownAddress is of a range that is reserved for benchmarks.
func ownAddress() netip.Addr { return netip.AddrFrom4([4]byte{198, 19, 1, 1}) }

// settings is what the command's process is told.
type settings struct {
	// Args is empty for a trial.
	Args []string
	// Files holds, by path, what is to stand in for files of the machine.
	Files map[string]string
	// Ports are to lead from the command's 127.0.0.1 to the machine's.
	Ports []uint16
}

// made comes with the listener of a port or, last, with the uplink.
type made struct {
	Uplink bool
	Error  string
}

// becomeCommand is the command's role.
func becomeCommand(ctx context.Context, _ []string) error {
	runtime.LockOSThread() // capabilities belong to a thread
	conn, err := userns.Parent()
	if err != nil {
		return err
	}
	var s settings
	if _, err := fdpass.Receive(conn, &s); err != nil {
		return errors.New("the command was not started")
	}
	if err := s.setUp(conn); err != nil {
		if err := fdpass.Send(conn, made{Error: err.Error()}); err != nil || len(s.Args) == 0 {
			return err
		}
		return errors.New("the command was not started")
	}
	if len(s.Args) == 0 || ctx.Err() != nil {
		return ctx.Err()
	}
	path, err := exec.LookPath(s.Args[0])
	if err != nil {
		return err
	}
	if err := userns.DropInherited(); err != nil {
		return err
	}
	return &os.PathError{Op: "exec", Path: path, Err: syscall.Exec(path, s.Args, os.Environ())}
}

func (s settings) setUp(conn *net.UnixConn) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return os.NewSyscallError("mount", err)
	}
	for path, content := range s.Files {
		if err := replace(path, content); err != nil {
			return fmt.Errorf("replace %s: %w", path, err)
		}
	}
	uplink, err := setUpNetwork()
	if err != nil {
		return err
	}
	for _, port := range s.Ports {
		listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback(), port)))
		if err != nil {
			return err
		}
		file, err := fdpass.FileOf(listener)
		if err != nil {
			return err
		}
		if err := errors.Join(fdpass.Send(conn, made{}, file), file.Close()); err != nil {
			return err
		}
	}
	return fdpass.Send(conn, made{Uplink: true}, uplink)
}

func replace(path, content string) error {
	file, err := os.CreateTemp("", "kubetest-")
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	return errors.Join(err, file.Chmod(0o644), file.Close(), unix.Mount(file.Name(), path, "", unix.MS_BIND, ""), os.Remove(file.Name()))
}

// setUpNetwork keeps 127.0.0.1 alone. The rest of its range, where load balancers have their addresses, is the machine's.
func setUpNetwork() (uplink *os.File, err error) {
	device, err := netlink.LinkByName("lo")
	if err != nil {
		return nil, err
	}
	whole := &netlink.Addr{IPNet: &net.IPNet{IP: loopback().AsSlice(), Mask: net.CIDRMask(8, 32)}}
	alone := &netlink.Addr{IPNet: netlink.NewIPNet(loopback().AsSlice())}
	if err := errors.Join(netlink.LinkSetUp(device), netlink.AddrDel(device, whole), netlink.AddrAdd(device, alone)); err != nil {
		return nil, fmt.Errorf("set up the loopback device: %w", err)
	}
	if uplink, err = usernet.Uplink(ownAddress()); err != nil {
		return nil, err
	}
	return uplink, os.WriteFile("/proc/sys/net/ipv4/conf/"+usernet.Device+"/route_localnet", []byte("1"), 0)
}
