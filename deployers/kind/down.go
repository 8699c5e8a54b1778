package kind

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
)

// builtMark exists if Up began to build an image.
func builtMark(ref deployers.Ref) string { return filepath.Join(ref.StateDir, "built") }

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
	if err := removeContainers(ctx, engine, builderLabel+"="+ref.ID, builderName); err != nil {
		return err
	}
	if hasImage(ctx, engine, builtImage(ref)) {
		_, err = engine.Text(ctx, "rmi", builtImage(ref))
	}
	return err
}

func removeContainers(ctx context.Context, engine kindnode.Engine, label, prefix string) error {
	list := func() ([]string, error) {
		containers, err := engine.Containers(ctx, label)
		return slices.DeleteFunc(names(containers), func(name string) bool { return !strings.HasPrefix(name, prefix) }), err
	}
	return removeAll("containers", list, func(names []string) error {
		if engine.Name != kindnode.Docker {
			// The others would wait for systemd to shut down. This fails on a node that is stopped.
			_, _ = engine.Text(ctx, append([]string{"kill"}, names...)...)
		}
		_, err := engine.Text(ctx, append([]string{"rm", "--force", "--volumes"}, names...)...)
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
	return removeAll("volumes", list, func(names []string) error {
		_, err := engine.Text(ctx, append([]string{"volume", "rm", "--force"}, names...)...)
		return err
	})
}

// removeAll believes the listing, not the removal: engines both fail at what
// then turns out done and, on a busy machine, need a second try.
func removeAll(what string, list func() ([]string, error), remove func([]string) error) error {
	var failure error
	for attempt := 0; ; attempt++ {
		left, err := list()
		if err != nil || len(left) == 0 {
			return err
		}
		if attempt == 3 {
			return errors.Join(fmt.Errorf("these %s remain: %s", what, strings.Join(left, ", ")), failure)
		}
		failure = remove(left)
	}
}

func names(nodes []kindnode.Node) []string {
	all := make([]string, len(nodes))
	for i, node := range nodes {
		all[i] = node.Name
	}
	return all
}

// Find lists the clusters of every run that shares our engine.
func (d deployer) Find(ctx context.Context, options deployers.Options) ([]deployers.Ref, error) {
	engine, err := kindnode.Detect(ctx, d.host.Env)
	if err != nil {
		return nil, err
	}
	containers, err := engine.Containers(ctx, kindnode.OwnerLabel)
	if err != nil || len(containers) == 0 {
		return nil, err
	}
	format := fmt.Sprintf("{{index .Config.Labels %q}} {{index .Config.Labels %q}} {{index .Config.Labels %q}}",
		kindnode.OwnerLabel, clusterLabel, expiresLabel)
	listing, err := engine.Text(ctx, append([]string{"container", "inspect", "--format", format}, names(containers)...)...)
	if err != nil {
		return nil, err
	}
	var refs []deployers.Ref
	for _, line := range slices.Compact(slices.Sorted(strings.SplitSeq(listing, "\n"))) {
		labels := strings.Fields(line)
		if len(labels) != 3 {
			continue
		}
		if expires, err := strconv.ParseInt(labels[2], 10, 64); err == nil {
			refs = append(refs, deployers.Ref{
				Deployment: deployment, ID: labels[0], Name: labels[1], Expires: time.Unix(expires, 0).UTC(), Options: options,
			})
		}
	}
	return refs, nil
}
