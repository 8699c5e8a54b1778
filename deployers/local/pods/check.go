package pods

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/userns"
	"github.com/kubetest/kubetest/deployers/local/pods/sandbox"
)

// Check finds out what this user's pods can do on this machine, by setting up containers
// in a directory of within, or else in a temporary one. Only the first check can fail.
func Check(ctx context.Context, within string) (namespaces, users deployers.Check) {
	namespaces, users = deployers.Check{Name: "namespaces", Detail: "real pods can run"}, deployers.Check{Name: "users"}
	host, box, err := openTrial(ctx, within)
	if host != nil {
		defer host.Close()
		defer host.Uplink.Close()
	}
	if err == nil {
		defer box.Close()
		err = try(ctx, box, "/new")
	}
	if err != nil {
		namespaces.Failed, namespaces.Detail = true, "real pods cannot run: "+err.Error()
		namespaces.Remedy = userns.Remedy(err, os.DirFS("/proc/sys")) + ", or use --deployment=kind"
		return namespaces, deployers.Check{}
	}
	if err := try(ctx, box, "/tmp"); err != nil {
		namespaces.Detail = "real pods can run, but cannot " + err.Error()
		namespaces.Remedy = "set KUBETEST_HOME to a directory on a local disk, or use Linux 6.6 or later"
	}
	users.Detail = fmt.Sprintf("a container has %d users", host.IDs)
	if host.IDs == 1 {
		users.Detail, users.Remedy = "a container has one user, so an image that calls chown or drops root fails", host.WhyOneUser.Error()
	}
	return namespaces, users
}

// trial is a sandbox, and an image with the directories that every real one has.
type trial struct {
	*sandbox.Sandbox
	image string
}

func openTrial(ctx context.Context, within string) (*sandbox.Host, trial, error) {
	dir, err := os.MkdirTemp(within, "kubetest-pod-")
	if err != nil {
		if dir, err = os.MkdirTemp("", "kubetest-pod-"); err != nil {
			return nil, trial{}, err
		}
	}
	gateway := netip.MustParseAddr("192.0.2.1")
	host, err := sandbox.Open(ctx, sandbox.HostConfig{Dir: dir, Address: gateway, Sandboxes: netip.PrefixFrom(gateway, 24).Masked()})
	if err != nil {
		return nil, trial{}, errors.Join(err, os.RemoveAll(dir))
	}
	t := trial{image: filepath.Join(dir, "image")}
	for _, name := range []string{"proc", "sys", "dev", "tmp/old"} {
		if err := os.MkdirAll(filepath.Join(t.image, name), 0o755); err != nil {
			return host, t, err
		}
	}
	t.Sandbox, err = host.Start(ctx, sandbox.Config{
		Dir: filepath.Join(dir, "pod"), Hostname: "check", Address: gateway.Next(), Gateway: gateway,
	})
	return host, t, err
}

// try has a container make a directory anew.
func try(ctx context.Context, t trial, dir string) error {
	process, err := t.Run(ctx,
		sandbox.Container{Root: t.image, Command: sandbox.Command{Dir: dir, Capabilities: []string{"ALL"}}},
		sandbox.Streams{os.Stdin, os.Stderr, os.Stderr})
	if err == nil {
		process.Wait()
	}
	return err
}
