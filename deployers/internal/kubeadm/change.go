package kubeadm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/internal/kube"
)

// Resize adds workers, or removes the newest.
func (d Deployer) Resize(ctx context.Context, ref deployers.Ref, nodes int) error {
	if nodes < 0 || nodes > mostWorkers {
		return fmt.Errorf("cannot resize to %d nodes; ask for 0 to %d", nodes, mostWorkers)
	}
	c, machines, err := d.open(ctx, ref)
	if err != nil {
		return err
	}
	workers, next := ofRole(machines, worker)
	if nodes <= len(workers) {
		return c.remove(ctx, workers[nodes:]...)
	}
	return c.join(ctx, c.newWorkers(next, nodes-len(workers)), c.Site.Zones)
}

// join adds machines to a running cluster. It fills in where they are, and returns when they serve.
func (c *cluster) join(ctx context.Context, machines []Machine, zones []string) error {
	token, err := c.grant(ctx)
	if err != nil {
		return err
	}
	if err := c.launchAll(ctx, machines, zones, token); err != nil {
		return err
	}
	if err := c.admit(ctx, machines...); err != nil {
		return err
	}
	if err := c.whileBooting(ctx, machines, func(ctx context.Context) error { return c.waitInService(ctx, machines) }); err != nil {
		return err
	}
	return c.revoke(ctx, token)
}

func (c *cluster) waitInService(ctx context.Context, machines []Machine) error {
	err := c.waitJoined(ctx, machines)
	for _, m := range machines {
		if err == nil && m.IsReplica() {
			err = c.putInService(ctx, m)
		}
	}
	return err
}

func (c *cluster) remove(ctx context.Context, machines ...Machine) error {
	var tasks []func(context.Context) error
	for _, m := range machines {
		tasks = append(tasks, func(ctx context.Context) error { return c.terminate(ctx, m) })
	}
	if err := cloud.Together(ctx, tasks...); err != nil {
		return err
	}
	return c.admit(ctx)
}

// terminate ends a machine first, or its kubelet would register the Node again.
func (c *cluster) terminate(ctx context.Context, m Machine) error {
	if err := c.cloud.Terminate(ctx, m); err != nil {
		return fmt.Errorf("delete %s: %w", m.Name, err)
	}
	return kube.Until(ctx, "the removal of the node "+m.Name, func(ctx context.Context) error {
		return unless(apierrors.IsNotFound, c.client.CoreV1().Nodes().Delete(ctx, m.Name, metav1.DeleteOptions{}))
	})
}

// StopNode returns when the machine is off.
func (d Deployer) StopNode(ctx context.Context, ref deployers.Ref, node string) error {
	c, m, err := d.openMachine(ctx, ref, node)
	if err != nil {
		return err
	}
	if err := c.cloud.Power(ctx, m, false); err != nil {
		return err
	}
	return c.admit(ctx)
}

// StartNode returns when the machine is a Ready node again.
func (d Deployer) StartNode(ctx context.Context, ref deployers.Ref, node string) error {
	c, m, err := d.openMachine(ctx, ref, node)
	if err != nil {
		return err
	}
	if err := c.cloud.Power(ctx, m, true); err != nil {
		return err
	}
	if err := c.admit(ctx); err != nil { // it has another address now
		return err
	}
	return c.waitJoined(ctx, []Machine{m})
}

func (d Deployer) openMachine(ctx context.Context, ref deployers.Ref, name string) (*cluster, Machine, error) {
	c, machines, err := d.open(ctx, ref)
	if err != nil {
		return nil, Machine{}, err
	}
	m, err := Named(machines, name)
	return c, m, err
}

// Named returns the machine of a node.
func Named(machines []Machine, name string) (Machine, error) {
	var names []string
	for _, m := range machines {
		if m.Name == name {
			return m, nil
		}
		names = append(names, m.Name)
	}
	slices.Sort(names)
	return Machine{}, errors.New(name + " is not one of: " + cmp.Or(strings.Join(names, ", "), "(none)"))
}
