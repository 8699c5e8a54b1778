package kind

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/signals/proc"
)

// Down goes by our label and never by the cluster's name, which may be somebody else's.
func (d deployer) Down(ctx context.Context, ref deployers.Ref) error {
	engine, err := kindnode.Open(ctx, ref, d.host.Env)
	if errors.Is(err, kindnode.ErrNoEngine) {
		return nil // and none was remembered, so Up made nothing
	}
	if err != nil {
		return err
	}
	if err := gateOf(ref).close(ctx); err != nil {
		return err
	}
	if err := proc.Reap(ctx, ref.ID); err != nil { // the registry cache, and its relays
		return err
	}
	if err := unshareKubeconfig(ctx, ref); err != nil {
		d.host.Log.Warn(err.Error())
	}
	if err := removeContainers(ctx, engine, kindnode.OwnerLabel+"="+ref.ID, ""); err != nil {
		return err
	}
	if err := removeVolumes(ctx, engine, ref); err != nil {
		return err
	}
	if _, err := os.Stat(builtMark(ref)); err != nil {
		return nil
	}
	removeScratch(ref)
	if err := removeContainers(ctx, engine, builderLabel+"="+ref.ID, builderName); err != nil {
		return err
	}
	for _, image := range []string{builtImage(ref), builtUpgradeImage(ref)} {
		if hasImage(ctx, engine, image) {
			if _, err := engine.Text(ctx, "rmi", image); err != nil {
				return err
			}
		}
	}
	return nil
}

func removeContainers(ctx context.Context, engine kindnode.Engine, label, prefix string) error {
	list := func() ([]string, error) {
		containers, err := engine.Containers(ctx, label)
		return slices.DeleteFunc(names(containers), func(name string) bool { return !strings.HasPrefix(name, prefix) }), err
	}
	return removeAll(ctx, "containers", list, func(names []string) error {
		if engine.Name != kindnode.Docker && engine.Name != kindnode.Podman {
			// containerd would restart a node that is killed.
			_, _ = engine.Text(ctx, append([]string{"update", "--restart=no"}, names...)...)
		}
		if engine.Name != kindnode.Docker {
			// The others would wait for systemd to shut down. This fails on a node that is stopped.
			_, _ = engine.Text(ctx, append([]string{"kill"}, names...)...)
		}
		_, err := engine.Text(ctx, append([]string{"rm", "--force", "--volumes"}, names...)...)
		if err != nil {
			thaw(ctx, engine, names)
		}
		return err
	})
}

// removeVolumes is for Podman, where kind names its volumes, so that they outlive their containers.
func removeVolumes(ctx context.Context, engine kindnode.Engine, ref deployers.Ref) error {
	if engine.Name != kindnode.Podman {
		return nil
	}
	list := func() ([]string, error) {
		listing, err := engine.Text(ctx, "volume", "ls", "--quiet", "--filter", "label="+kindnode.OwnerLabel+"="+ref.ID)
		return strings.Fields(listing), err
	}
	return removeAll(ctx, "volumes", list, func(names []string) error {
		_, err := engine.Text(ctx, append([]string{"volume", "rm", "--force"}, names...)...)
		return err
	})
}

// removeAll believes the listing, not the removal: engines both fail at what
// then turns out done and, on a busy machine, need a second try.
func removeAll(ctx context.Context, what string, list func() ([]string, error), remove func([]string) error) error {
	var failure error
	for attempts := 0; ; {
		left, err := list()
		if err != nil || len(left) == 0 {
			return err
		}
		if attempts == 3 {
			return errors.Join(fmt.Errorf("these %s remain: %s", what, strings.Join(left, ", ")), failure)
		}
		if failure = remove(left); failure == nil || !strings.Contains(failure.Error(), "already in progress") {
			attempts++
			continue
		}
		// Docker goes on with the removal that a killed run asked for, and refuses another.
		select {
		case <-ctx.Done():
			return errors.Join(context.Cause(ctx), failure)
		case <-time.After(500 * time.Millisecond):
		}
	}
}

func names(nodes []kindnode.Node) []string {
	all := make([]string, len(nodes))
	for i, node := range nodes {
		all[i] = node.Name
	}
	return all
}
