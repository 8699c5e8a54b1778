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
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/internal/kube"
)

// leaveAnnotation is how we ask boot/agent.sh to take its replica out of etcd, and how it answers.
const leaveAnnotation = "kubetest.io/leave"

// Replicas lists the control plane, oldest first.
func (d Deployer) Replicas(ctx context.Context, ref deployers.Ref) ([]control.Replica, error) {
	_, machines, err := d.open(ctx, ref)
	machines, _ = ofRole(machines, replica)
	var replicas []control.Replica
	for _, m := range machines {
		replicas = append(replicas, control.Replica{Name: m.Name, Zone: m.Zone})
	}
	return replicas, err
}

// AddReplica returns when the new replica serves behind the balancer.
func (d Deployer) AddReplica(ctx context.Context, ref deployers.Ref, zone string) (control.Replica, error) {
	c, machines, err := d.open(ctx, ref)
	if err != nil {
		return control.Replica{}, err
	}
	replicas, next := ofRole(machines, replica)
	if len(replicas) == 0 {
		return control.Replica{}, errors.New("the cluster has no control plane to join")
	}
	if zone = cmp.Or(zone, replicas[0].Zone); !slices.Contains(c.Site.Zones, zone) {
		return control.Replica{}, fmt.Errorf("the zone %s is not one of the cluster's: %s", zone, strings.Join(c.Site.Zones, ", "))
	}
	added := Machine{Name: machineName(ref, replica, next)}
	if err := c.join(ctx, []Machine{added}, []string{zone}); err != nil {
		return control.Replica{}, err
	}
	return control.Replica{Name: added.Name, Zone: zone}, nil
}

// putInService adds a new replica to the balancer once it serves. Not before: on GCE
// a member of the balancer answers its own requests to it, so it could not join.
func (c *cluster) putInService(ctx context.Context, m Machine) error {
	if err := c.waitServing(ctx, m); err != nil {
		return err
	}
	if err := c.eraseScript(ctx, m); err != nil {
		return err
	}
	return c.cloud.Balance(ctx, m, true)
}

// waitServing waits for m's etcd and API server, and for kubeadm's last step, which labels the Node.
func (c *cluster) waitServing(ctx context.Context, m Machine) error {
	return kube.Until(ctx, "the control plane on "+m.Name, func(ctx context.Context) error {
		for _, component := range []string{"etcd", "kube-apiserver"} {
			pod, err := c.client.CoreV1().Pods(metav1.NamespaceSystem).Get(ctx, component+"-"+m.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			if !kube.PodReady(pod) {
				return fmt.Errorf("%s is not ready", pod.Name)
			}
		}
		node, err := c.client.CoreV1().Nodes().Get(ctx, m.Name, metav1.GetOptions{})
		if err == nil && !metav1.HasLabel(node.ObjectMeta, "node-role.kubernetes.io/control-plane") {
			err = errors.New("kubeadm has not finished")
		}
		return err
	})
}

// RemoveReplica takes a replica out of the balancer and out of etcd, and then deletes it.
func (d Deployer) RemoveReplica(ctx context.Context, ref deployers.Ref, name string) error {
	c, machines, err := d.open(ctx, ref)
	if err != nil {
		return err
	}
	replicas, _ := ofRole(machines, replica)
	m, err := Named(replicas, name)
	if err != nil {
		return err
	}
	if len(replicas) == 1 {
		return fmt.Errorf("%s is the last replica; add another first", name)
	}
	return c.removeReplica(ctx, m)
}

func (c *cluster) removeReplica(ctx context.Context, m Machine) error {
	if err := c.cloud.Balance(ctx, m, false); err != nil {
		return err
	}
	name, nodes := m.Name, c.client.CoreV1().Nodes()
	err := kube.Until(ctx, name+" to leave etcd", func(ctx context.Context) error {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) { // it never got as far as etcd
			return nil
		}
		if err == nil && node.Annotations[leaveAnnotation] == "" {
			request := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "requested"}}}`, leaveAnnotation)
			node, err = nodes.Patch(ctx, name, types.MergePatchType, request, metav1.PatchOptions{})
		}
		if err == nil && node.Annotations[leaveAnnotation] != "done" {
			err = errors.New("it has not answered; a stopped replica must be started before it can be removed")
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := c.remove(ctx, m); err != nil {
		return err
	}
	return kube.WaitAPI(ctx, c.client)
}
