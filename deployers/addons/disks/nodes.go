package disks

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/addons/disks/internal/driver"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/signals/proc"
)

// hasRealNodes reports whether kubelets will call a CSI driver. Hollow nodes only watch attachments.
func hasRealNodes(ref deployers.Ref) bool { return ref.Deployment == "kind" }

// sharedDir is the store's directory where nodes are real: each of them has it mounted.
func sharedDir(ref deployers.Ref) string { return filepath.Join(kindnode.SharedDir(ref), name) }

// realNodes lists the running nodes that need a CSI driver.
func realNodes(ctx context.Context, env []string, ref deployers.Ref) ([]driver.Node, error) {
	if !hasRealNodes(ref) {
		return nil, nil
	}
	engine, err := kindnode.Open(ctx, ref, env)
	if err != nil {
		return nil, err
	}
	containers, err := engine.Nodes(ctx, ref)
	var nodes []driver.Node
	for _, container := range containers {
		if container.Running {
			nodes = append(nodes, driver.Node{
				Name: container.Name, Images: path.Join(kindnode.SharedMount, name),
				Command: func(args ...string) proc.Command { return engine.Exec(container.Name, args...) },
			})
		}
	}
	if err == nil && len(nodes) == 0 {
		err = errors.New("no node of the cluster is running")
	}
	return nodes, err
}

// probe wraps errors.ErrUnsupported, so that a run that did not name the add-on can do without it.
func probe(ctx context.Context, node driver.Node) error {
	err := node.Probe(ctx)
	if err == nil || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("the nodes cannot mount a disk: that takes a container engine that is not rootless, "+
		"loop devices in its kernel (modprobe loop), and perl and mkfs.ext4 in the node image (%w): %w", errors.ErrUnsupported, err)
}

// Remove unmounts the disks that nodes still hold, which frees their loop devices.
// Where that fails nothing is lost: the kernel frees them when Down ends the node.
func (i installer) Remove(ctx context.Context, ref deployers.Ref) error {
	if !hasRealNodes(ref) {
		return nil
	}
	holders, err := storeOf(ref).Holders()
	var nodes []driver.Node
	if len(holders) > 0 {
		nodes, err = realNodes(ctx, i.host.Env, ref)
	}
	for _, node := range nodes {
		if holders[node.Name] {
			err = errors.Join(err, node.Release(ctx))
		}
	}
	if err != nil {
		i.host.Log.Debug("some disks stay mounted until their nodes are removed", "error", err)
	}
	return nil
}
