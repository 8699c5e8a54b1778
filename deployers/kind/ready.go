package kind

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/signals/proc"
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
		return d.awaitParts(ctx, ref, client, config)
	})
	return group.Wait()
}

// part is a component that Up waits for.
type part struct {
	name string // of its container, or kubelet
	wait func(context.Context) error
}

const kubelet = "kubelet"

func (d deployer) awaitParts(ctx context.Context, ref deployers.Ref, client kubernetes.Interface, config *v1alpha4.Cluster) error {
	parts := []part{
		{"kube-apiserver", func(ctx context.Context) error { return kube.WaitAPI(ctx, client) }},
		{"kube-controller-manager", func(ctx context.Context) error {
			return kube.WaitServiceAccount(ctx, client, metav1.NamespaceDefault)
		}},
	}
	nodes := part{kubelet, func(ctx context.Context) error {
		d.host.Log.Info("waiting for the nodes")
		return kube.WaitNodes(ctx, client, "", len(config.Nodes))
	}}
	switch {
	case config.Networking.DisableDefaultCNI:
		d.host.Log.Warn("disableDefaultCNI is set: the nodes will not be Ready until you install a pod network")
	case config.Networking.KubeProxyMode == "none":
		d.host.Log.Warn("kubeProxyMode is none: DNS will not work until you install a service proxy")
		parts = append(parts, nodes)
	default:
		parts = append(parts, nodes, part{"coredns", func(ctx context.Context) error { return d.awaitDNS(ctx, client) }})
	}
	for _, part := range parts {
		if err := d.awaitPart(ctx, ref, client, part); err != nil {
			return err
		}
	}
	return nil
}

func (d deployer) awaitPart(ctx context.Context, ref deployers.Ref, client kubernetes.Interface, part part) error {
	limit := cmp.Or(ref.Options.Duration(optionReadyTime), 2*time.Minute)
	limited, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("gave up after %v", limit))
	defer cancel()
	err := part.wait(limited)
	if err == nil || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("%s did not become ready: %w%s", part.name, err, d.endOfLog(ctx, ref, client, part.name))
}

func (d deployer) awaitDNS(ctx context.Context, client kubernetes.Interface) error {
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

// printLog prints the end of the newest log of the component $1, if it has run on this node.
const printLog = `[ "$1" != kubelet ] || exec journalctl --no-pager --output=cat --lines=20 --unit=kubelet.service
ls -t /var/log/pods/kube-system_*/"$1"/*.log 2>/dev/null | head -n 1 | xargs -r tail -n 20`

// endOfLog quotes a component's log from the first node that has one. Of kubelets it asks only those that are not Ready.
func (d deployer) endOfLog(ctx context.Context, ref deployers.Ref, client kubernetes.Interface, component string) string {
	ctx, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	engine, nodes, _ := d.nodes(ctx, ref) // the error that we add to stands without a log
	for _, node := range nodes {
		if component == kubelet {
			status, err := client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
			if err == nil && kube.NodeReady(status) == nil {
				continue
			}
		}
		if log, _ := proc.Text(ctx, engine.Exec(node.Name, "sh", "-c", printLog, "sh", component)); log != "" {
			return fmt.Sprintf("\nthe end of its log on %s:\n%s", node.Name, log)
		}
	}
	return ""
}
