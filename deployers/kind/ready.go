package kind

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/kube"
)

// awaitUsable stands in for kind's own wait, which looks at the control plane
// only and succeeds when its time is up. It gives up at once if a node dies.
func (d deployer) awaitUsable(ctx context.Context, ref deployers.Ref, config *v1alpha4.Cluster) error {
	client, err := kube.Client(ref.Kubeconfig())
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	watching, stop := context.WithCancel(ctx)
	group.Go(func() error { return d.Watch(watching, ref) })
	group.Go(func() error {
		defer stop()
		return d.awaitParts(ctx, client, config)
	})
	return group.Wait()
}

func (d deployer) awaitParts(ctx context.Context, client kubernetes.Interface, config *v1alpha4.Cluster) error {
	if err := kube.WaitAPI(ctx, client); err != nil {
		return err
	}
	if err := kube.WaitServiceAccount(ctx, client, metav1.NamespaceDefault); err != nil {
		return err
	}
	if config.Networking.DisableDefaultCNI {
		d.host.Log.Warn("disableDefaultCNI is set: the nodes will not be Ready until you install a pod network")
		return nil
	}
	d.host.Log.Info("waiting for the nodes")
	if err := kube.WaitNodes(ctx, client, "", len(config.Nodes)); err != nil {
		return err
	}
	if config.Networking.KubeProxyMode == "none" {
		d.host.Log.Warn("kubeProxyMode is none: DNS will not work until you install a service proxy")
		return nil
	}
	d.host.Log.Info("waiting for DNS")
	return kube.Until(ctx, "DNS", func(ctx context.Context) error {
		dns, err := client.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, "coredns", metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			d.host.Log.Warn("the cluster has no DNS: its configuration leaves CoreDNS out")
			return nil
		}
		if err == nil && dns.Status.ReadyReplicas == 0 {
			return fmt.Errorf("none of the %d CoreDNS pods is ready", dns.Status.Replicas)
		}
		return err
	})
}
