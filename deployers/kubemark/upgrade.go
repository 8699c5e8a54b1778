package kubemark

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/local/hollow"
	"github.com/kubetest/kubetest/internal/kube"
)

// These are the upgrades of the hollow nodes, which follow that of the base.

// upgradeNodes brings each node in turn to the version of the API server.
func upgradeNodes(
	ctx context.Context, client kubernetes.Interface, names []string, upgrade func(ctx context.Context, name, version string) error,
) error {
	server, err := client.Discovery().ServerVersionWithContext(ctx)
	if err == nil {
		err = kube.CheckReady(ctx, client, names)
	}
	if err != nil {
		return err
	}
	return kube.UpgradeNodes(ctx, client, names, server.GitVersion, upgrade)
}

func names(nodes hollow.Config, count int) []string {
	all := make([]string, count)
	for number := range all {
		all[number] = nodes.Name(number)
	}
	return all
}

// builtin is the hollow nodes of the builtin runtime, in the daemon.
type builtin struct {
	hollow.Abilities
	client kubernetes.Interface
}

func (b builtin) Upgrade(ctx context.Context, _ deployers.Ref, to deployers.Upgrade) error {
	if to.ControlPlaneOnly {
		return nil
	}
	return upgradeNodes(ctx, b.client, b.Fleet.Names(), b.Fleet.UpgradeNode)
}

func (k *kubelets) Upgrade(ctx context.Context, _ deployers.Ref, to deployers.Upgrade) error {
	if to.ControlPlaneOnly {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if to.Spec.Binaries[upstreamBinary] == "" {
		return errors.New("no binary was given for " + upstreamBinary)
	}
	k.settings.Upstream = to.Spec.Binaries[upstreamBinary]
	all := names(k.settings.Nodes, len(k.stops))
	return upgradeNodes(ctx, k.client, all, func(_ context.Context, name, _ string) error {
		number := slices.Index(all, name)
		k.stops[number]()
		k.stops[number] = k.start(number)
		return nil
	})
}

// Upgrade restarts each pod once its first node is drained. Its successor gives all its nodes the API server's version.
func (c carriers) Upgrade(ctx context.Context, _ deployers.Ref, to deployers.Upgrade) error {
	if to.ControlPlaneOnly {
		return nil
	}
	host, base, err := c.clients()
	if err != nil {
		return err
	}
	nodes, err := base.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: selector(c.nodes)})
	if err != nil {
		return err
	}
	all := names(c.nodes, len(nodes.Items))
	return upgradeNodes(ctx, base, all, func(ctx context.Context, name, _ string) error {
		slice := metav1.ListOptions{LabelSelector: sliceLabel + "=" + strconv.Itoa(slices.Index(all, name))}
		if err := host.CoreV1().Pods(c.namespace()).DeleteCollection(ctx, metav1.DeleteOptions{}, slice); err != nil {
			return fmt.Errorf("restart the pod that carries it: %w", err)
		}
		return nil
	})
}
