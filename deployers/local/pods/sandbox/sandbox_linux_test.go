package sandbox_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kubetest/kubetest/deployers/local/pods/sandbox"
	"github.com/kubetest/kubetest/signals/proc"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// appVariable hands the built program to the test that runs as another user.
const appVariable = "KUBETEST_TEST_APP"

func TestMain(m *testing.M) {
	if code, handled := proc.Dispatch(os.Args, sandbox.Roles()...); handled {
		os.Exit(code)
	}
	os.Exit(m.Run())
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func app(t *testing.T) string {
	if path := os.Getenv(appVariable); path != "" {
		return path
	}
	return clitest.Build(t, "./deployers/local/pods/testdata/app", "pods-app", "-tags=netgo")
}

func copyProgram(t *testing.T, from, to string) string {
	check(t, os.WriteFile(to, must(os.ReadFile(from))(t), 0o755))
	return to
}

// outcome runs a process, and returns its output and exit code, or why it did not start.
func outcome(t *testing.T, start func(sandbox.Streams) (*sandbox.Process, error)) string {
	output, w, err := os.Pipe()
	check(t, err)
	defer output.Close()
	process, err := start(sandbox.Streams{os.Stdin, w, w})
	if check(t, w.Close()); err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%s[%d]", must(io.ReadAll(output))(t), process.Wait())
}

func openHost(t *testing.T, dir string, oneUser bool) *sandbox.Host {
	host := must(sandbox.Open(t.Context(), sandbox.HostConfig{
		Dir: dir, OneUser: oneUser, Address: netip.MustParseAddr("198.51.100.1"), Sandboxes: netip.MustParsePrefix("192.0.2.0/24"),
	}))(t)
	t.Cleanup(host.Close)
	t.Cleanup(func() { _ = host.Uplink.Close() })
	return host
}

func TestSandbox(t *testing.T) {
	t.Run("one user", func(t *testing.T) { testSandbox(t, true) })
	t.Run("several users", func(t *testing.T) { testSandbox(t, false) })
}

func testSandbox(t *testing.T, oneUser bool) {
	dir := filepath.Join(t.TempDir(), "host")
	inherited := must(unix.FcntlInt(os.Stdin.Fd(), unix.F_DUPFD, 200))(t)
	defer os.NewFile(uintptr(inherited), "inherited").Close()
	host := openHost(t, dir, oneUser)
	if host.IDs == 1 && !oneUser {
		t.Skip(host.WhyOneUser)
	}
	root := filepath.Join(t.TempDir(), "an image, with: signs")
	check(t, os.MkdirAll(filepath.Join(root, "proc"), 0o755))
	check(t, os.MkdirAll(filepath.Join(root, "bin"), 0o755))
	copyProgram(t, app(t), filepath.Join(root, "bin", "app"))
	outside := t.TempDir()
	check(t, os.Symlink(outside, filepath.Join(root, "link")))
	check(t, os.MkdirAll(filepath.Join(root, outside), 0o755))
	box := must(host.Start(t.Context(), sandbox.Config{
		Dir: filepath.Join(dir, "box"), Hostname: "box",
		Address: netip.MustParseAddr("192.0.2.2"), Gateway: netip.MustParseAddr("192.0.2.1"),
	}))(t)
	defer must(host.Listen(t.Context(), "192.0.2.1:443"))(t).Close()
	check(t, os.Mkdir(filepath.Join(box.Dir(), "data"), 0o755))
	check(t, os.WriteFile(filepath.Join(box.Dir(), "data", "file"), []byte("shared"), 0o644))
	container := func(uid int, args string) sandbox.Container {
		return sandbox.Container{
			Root: root, Modes: map[string]os.FileMode{"/bin": 0o555},
			Command: sandbox.Command{
				Args: strings.Fields(args), Env: []string{"PATH=/usr/bin:/bin"}, Dir: "/work", UID: uid, GID: uid + 1,
				Capabilities: []string{"DAC_OVERRIDE"},
			},
			Mounts: []sandbox.Mount{{Source: "data", Target: "/link/fixed", ReadOnly: true}, {Source: "data/file", Target: "/etc/one"}},
		}
	}
	machine := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer machine.Close()
	for _, c := range []struct {
		uid        int
		args, want string
	}{
		{7, "app report", `{"Args":[],"Dir":"/work","Env":["PATH=/usr/bin:/bin"],"GID":8,"Host":"box","PID":1,"UID":7}` + "\n[0]"},
		{1 << 30, "app report", `"UID":1073741824}`},
		{7, "app cat /link/fixed/file /etc/one", "sharedshared[0]"},
		{0, "app write /link/fixed/file x", "read-only file system\n[1]"},
		{7, "app write /bin/new x", "permission denied\n[1]"},
		{0, "app write /bin/new x", "[0]"},
		{0, "app cat /bin/new", "no such file or directory\n[1]"},
		{7, "app cat /proc/self/status", "CapEff:\t0000000000000000\nCapBnd:\t0000000000000002\n"},
		{0, "app cat /proc/self/status", "CapEff:\t0000000000000002\n"},
		{7, "app dial 192.0.2.1:443", "[0]"},
		{7, "app dial " + machine.Addr().String(), "connection refused\n[1]"},
		{7, fmt.Sprint("app cat /proc/self/fdinfo/", inherited), "no such file or directory"},
		{7, "app exit 3", "[3]"},
		{7, "/ap", `exec: "/ap": stat /ap: no such file or directory`},
		{7, "ap", `exec: "ap": executable file not found in $PATH`},
	} {
		got := outcome(t, func(s sandbox.Streams) (*sandbox.Process, error) {
			return box.Run(t.Context(), container(c.uid, c.args), s)
		})
		if !strings.Contains(got, c.want) {
			t.Errorf("%s as %d: got %q, want %q", c.args, c.uid, got, c.want)
		}
	}
	if left := must(os.ReadDir(outside))(t); len(left) > 0 {
		t.Errorf("a mount followed a link out of the image: %v", left)
	}

	server := container(7, "app serve")
	server.ReadOnlyRoot = true
	null := must(os.OpenFile(os.DevNull, os.O_RDWR, 0))(t)
	defer null.Close()
	process := must(box.Run(t.Context(), server, sandbox.Streams{null, null, null}))(t)
	for args, want := range map[string]string{
		"app cat /proc/1/cmdline": "app\x00serve\x00[0]",
		"app report":              `"UID":7}`,
		"app write /work/new x":   "read-only file system",
		"sh":                      `exec: "sh": executable file not found in $PATH`,
	} {
		got := outcome(t, func(s sandbox.Streams) (*sandbox.Process, error) {
			return box.Exec(t.Context(), process, container(7, args).Command, s)
		})
		if !strings.Contains(got, want) {
			t.Errorf("exec %s: got %q, want %q", args, got, want)
		}
	}
	testDroppingRoot(t, host, box, root)
	var disk unix.Statfs_t
	check(t, unix.Statfs(dir, &disk))
	changes := must(filepath.Glob(filepath.Join(dir, "box", "*", "changes", "etc", "one")))(t)
	if len(changes) == 0 && disk.Type != unix.OVERLAYFS_SUPER_MAGIC && disk.Type != unix.NFS_SUPER_MAGIC {
		t.Error("the container's changes are not on the disk")
	}
	host.Close()
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the host has left its files: %v", err)
	}
	if code := process.Wait(); code != 137 {
		t.Errorf("a container of a closed host ended with %d", code)
	}
}

// testDroppingRoot leaves a directory that only another user can empty, where there are several.
func testDroppingRoot(t *testing.T, host *sandbox.Host, box *sandbox.Sandbox, root string) {
	want := "now 999\n[0]"
	if host.IDs == 1 {
		want = "chown /data/db: invalid argument\n[1]"
	}
	got := outcome(t, func(s sandbox.Streams) (*sandbox.Process, error) {
		return box.Run(t.Context(), sandbox.Container{
			Root: root, Mounts: []sandbox.Mount{{Source: "data", Target: "/data"}},
			Command: sandbox.Command{
				Args: strings.Fields("/bin/app become 999 /data/db"), Dir: "/", Capabilities: []string{"CHOWN", "SETUID"},
			},
		}, s)
	})
	if got != want {
		t.Errorf("dropping root: got %q, want %q", got, want)
	}
}

// grantIDs shows this thread, and what it starts, files that give nobody a range of IDs. It reports whether that can work here.
func grantIDs(t *testing.T) bool {
	grant := filepath.Join(t.TempDir(), "grant")
	check(t, os.WriteFile(grant, []byte("65534:100000:65536\n"), 0o644))
	runtime.LockOSThread() // for good, since the thread changes
	check(t, unix.Unshare(unix.CLONE_NEWNS))
	check(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	_, missing := exec.LookPath("newuidmap")
	return errors.Join(missing, unix.Mount(grant, "/etc/subuid", "", unix.MS_BIND, ""),
		unix.Mount(grant, "/etc/subgid", "", unix.MS_BIND, "")) == nil
}

func TestSandboxAsAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("TestSandbox has run as one")
	}
	const nobody = 65534
	dir := must(os.MkdirTemp("/tmp", "kubetest-nobody-"))(t)
	defer os.RemoveAll(dir)
	check(t, os.Chown(dir, nobody, nobody))
	test := exec.CommandContext(t.Context(), copyProgram(t, "/proc/self/exe", filepath.Join(dir, "test")),
		"-test.run=^TestSandbox$", "-test.v")
	test.Dir, test.Env = dir, []string{
		"TMPDIR=" + dir, "PATH=/usr/bin:/bin", appVariable + "=" + copyProgram(t, app(t), filepath.Join(dir, "app")),
	}
	test.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	want := "--- PASS: TestSandbox/one_user "
	if grantIDs(t) {
		want = "--- PASS: TestSandbox/several_users "
	}
	if output, err := test.CombinedOutput(); err != nil || !strings.Contains(string(output), want) {
		t.Errorf("%v\n%s", err, output)
	}
}
