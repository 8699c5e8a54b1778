//go:build bench

// Package local measures the local deployer beside kwokctl. See docs/performance.md.
package local

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kubetest/kubetest/testutil/clitest"
)

const (
	kwokVersion = "v0.8.0"
	// toolsVariable is set in the isolated process only.
	toolsVariable = "KUBETEST_BENCH_TOOLS"
)

// tools is a directory that holds every program of both contenders.
type tools string

func (d tools) path(name string) string { return filepath.Join(string(d), name) }

// isolated gathers the tools, and runs body in a copy of this test that has a
// network of its own: kwokctl listens on every interface and downloads what it misses.
func isolated(t *testing.T, body func(*testing.T, tools)) {
	if dir := os.Getenv(toolsVariable); dir != "" {
		raiseLoopback(t)
		body(t, tools(dir))
		return
	}
	dir := gather(t)
	self := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=0", "-test.run=^"+t.Name()+"$")
	self.Env, self.Stdout, self.Stderr = append(os.Environ(), toolsVariable+"="+string(dir)), os.Stdout, os.Stderr
	self.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	if os.Geteuid() != 0 {
		self.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		self.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		self.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	check(t, self.Run())
}

func gather(t *testing.T) tools {
	dir, peers := tools(t.TempDir()), filepath.Join(clitest.Root(t), "bin", "kwok-"+kwokVersion)
	if _, err := os.Stat(filepath.Join(peers, "kwokctl")); err != nil {
		install := exec.CommandContext(t.Context(), "go", "install", "-ldflags=-s -w",
			"sigs.k8s.io/kwok/cmd/kwok@"+kwokVersion, "sigs.k8s.io/kwok/cmd/kwokctl@"+kwokVersion)
		install.Env, install.Stderr = append(os.Environ(), "GOBIN="+peers), os.Stderr
		check(t, install.Run())
	}
	t.Setenv("KUBETEST_TEST_BINARIES", "") // so that both use those in kubetest's cache
	paths := clitest.KubeBinaries(t, "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")
	paths["kubetest"] = clitest.Binary(t)
	paths["etcd"] = clitest.Build(t, "go.etcd.io/etcd/server/v3", "etcd") // the version that kubetest embeds
	paths["kwok"], paths["kwokctl"] = filepath.Join(peers, "kwok"), filepath.Join(peers, "kwokctl")
	for name, path := range paths {
		check(t, os.Symlink(path, dir.path(name)))
	}
	return dir
}

func raiseLoopback(t *testing.T) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	check(t, err)
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	check(t, err)
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	check(t, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
