package local

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/controlplane"
	"github.com/kubetest/kubetest/deployers/internal/kube"
)

// These are the control plane's abilities, inside the daemon.

func (c *cluster) Replicas(context.Context, deployers.Ref) ([]control.Replica, error) {
	return c.plane.Replicas(), nil
}

func (c *cluster) AddReplica(ctx context.Context, _ deployers.Ref, zone string) (control.Replica, error) {
	return c.plane.AddReplica(ctx, zone)
}

func (c *cluster) RemoveReplica(ctx context.Context, _ deployers.Ref, name string) error {
	return c.plane.RemoveReplica(ctx, name)
}

func (c *cluster) StopComponent(ctx context.Context, _ deployers.Ref, component string) error {
	return c.plane.StopComponent(ctx, component)
}

// StartComponent returns when the component is seen to do its work.
func (c *cluster) StartComponent(ctx context.Context, _ deployers.Ref, component string) error {
	if err := c.plane.StartComponent(ctx, component); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-c.plane.Done():
			cancel(c.plane.Err())
		case <-ctx.Done():
		}
	}()
	switch component {
	case controlplane.ControllerManager:
		// No pod runs in this namespace, so its service account is not missed while it is recreated.
		err := kube.Until(ctx, "the removal of a service account", func(ctx context.Context) error {
			err := c.client.CoreV1().ServiceAccounts(corev1.NamespaceNodeLease).Delete(ctx, "default", metav1.DeleteOptions{})
			if apierrors.IsNotFound(err) {
				return nil
			}
			return err
		})
		return errors.Join(err, kube.WaitServiceAccount(ctx, c.client, corev1.NamespaceNodeLease))
	case controlplane.Scheduler:
		return kube.WaitSchedulable(ctx, c.client)
	}
	return nil
}
