package pods

import (
	"context"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/local/pods/sandbox"
)

// Check finds out whether this user can run pods on this machine, by setting up a container.
func Check(ctx context.Context) deployers.Check {
	check := deployers.Check{Name: "namespaces", Detail: "pods of --image can run"}
	if err := try(ctx); err != nil {
		check.Failed, check.Detail = true, "pods of --image cannot run: "+err.Error()
		check.Remedy = remedy(err, os.DirFS("/proc/sys"))
	}
	return check
}

func try(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "kubetest-pod-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	box, err := sandbox.Start(ctx, sandbox.Config{
		Dir: dir, Hostname: "check", Address: netip.MustParseAddr("192.0.2.2"), Gateway: netip.MustParseAddrPort("192.0.2.1:443"),
	})
	if err != nil {
		return err
	}
	defer box.Close()
	if err := os.Mkdir(filepath.Join(box.Dir(), "empty"), 0o755); err != nil {
		return err
	}
	process, err := box.Run(ctx,
		sandbox.Container{Root: filepath.Join(dir, "empty"), ReadOnlyRoot: true, Command: sandbox.Command{Dir: "/", UID: 1, GID: 1}},
		sandbox.Streams{os.Stdin, os.Stderr, os.Stderr})
	if err == nil {
		process.Wait()
	}
	return err
}

// remedy names the setting that forbids namespaces, if one of them does.
func remedy(err error, settings fs.FS) string {
	const otherwise = ", or use --deployment=kind"
	if errors.Is(err, errors.ErrUnsupported) {
		return "run on Linux" + otherwise
	}
	for _, setting := range []struct{ name, forbidding, allowing string }{
		{"user.max_user_namespaces", "0", "15000"},
		{"user.max_net_namespaces", "0", "15000"},
		{"kernel.unprivileged_userns_clone", "0", "1"},
		{"kernel.apparmor_restrict_unprivileged_userns", "1", "0"},
	} {
		if value, _ := fs.ReadFile(settings, strings.ReplaceAll(setting.name, ".", "/")); strings.TrimSpace(string(value)) == setting.forbidding {
			return "allow them with: sudo sysctl -w " + setting.name + "=" + setting.allowing + otherwise
		}
	}
	return "use Linux 5.12 or later with overlayfs and veth and, inside a container, start that with --privileged" + otherwise
}
