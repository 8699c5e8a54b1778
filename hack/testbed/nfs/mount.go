package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/willscott/go-nfs-client/nfs"
	"github.com/willscott/go-nfs-client/nfs/rpc"
)

const (
	// daemonVariable marks the process that stays to serve a mount.
	daemonVariable = "MOUNT_NFS_DAEMON"
	// mounted is what that process prints in place of an error.
	mounted = "mounted"
)

// mount takes SERVER:PATH DIRECTORY [-o OPTIONS], and returns once the directory is mounted.
func mount(args []string) error {
	if len(args) < 2 || !strings.Contains(args[0], ":/") {
		return errors.New("want SERVER:/PATH DIRECTORY [-o OPTIONS]")
	}
	if os.Getenv(daemonVariable) != "" {
		server, err := attach(args[0], args[1], slices.Contains(strings.Split(args[len(args)-1], ","), "ro"))
		if err != nil {
			fmt.Printf("mounting %s failed: %v", args[0], err)
			return err
		}
		fmt.Print(mounted)
		_ = os.Stdout.Close()
		server.Wait()
		return nil
	}

	daemon := exec.Command(os.Args[0], args...)
	daemon.Env, daemon.SysProcAttr = append(os.Environ(), daemonVariable+"=1"), &syscall.SysProcAttr{Setsid: true}
	pipe, err := daemon.StdoutPipe()
	if err == nil {
		err = daemon.Start()
	}
	if err != nil {
		return err
	}
	if answer, err := io.ReadAll(pipe); string(answer) != mounted {
		return errors.Join(errors.New(string(answer)), err)
	}
	return nil
}

func attach(source, dir string, readOnly bool) (*fuse.Server, error) {
	host, export, _ := strings.Cut(source, ":/")
	client, err := rpc.DialTCP("tcp", net.JoinHostPort(strings.Trim(host, "[]"), port), true)
	if err != nil {
		return nil, err
	}
	target, err := (&nfs.Mount{Client: client}).Mount("/"+export, rpc.AuthNull)
	if err != nil {
		return nil, err
	}
	options := fuse.MountOptions{AllowOther: true, DirectMountStrict: true, FsName: source, Name: "nfs"}
	if readOnly {
		options.DirectMountFlags = syscall.MS_RDONLY
	}
	// Without timeouts the kernel caches nothing, so another node's writes show at once.
	return fs.Mount(dir, &node{server: target}, &fs.Options{MountOptions: options})
}
