package kubeadm

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/internal/kube"
)

// Upgrade replaces each machine of another version, the replicas first. A new machine
// has joined before an old one is drained, so the cluster needs room for one more.
// After a failure it can be called again.
func (d Deployer) Upgrade(ctx context.Context, ref deployers.Ref, to deployers.Upgrade) error {
	if check := Check(ref, to.Spec); check.Failed {
		return errors.New(check.Detail + "; " + check.Remedy)
	}
	c, machines, err := d.open(ctx, ref)
	if err != nil {
		return err
	}
	versions, err := c.kubeletVersions(ctx)
	if err != nil {
		return err
	}
	if err := c.aimAt(ctx, to.Spec); err != nil {
		return err
	}
	if err := c.resume(ctx, machines, versions); err != nil {
		return fmt.Errorf("finish replacing %s by %s: %w", c.Replacing, c.Successor, err)
	}
	if err := c.replaceAll(ctx, replica, versions); err != nil {
		return err
	}
	if err := c.upgradeComponents(ctx); err != nil || to.ControlPlaneOnly {
		return err
	}
	if err := c.replaceAll(ctx, worker, versions); err != nil {
		return err
	}
	return c.patchProxy(ctx, `{"spec": {"updateStrategy": {"type": "RollingUpdate"}}}`)
}

func (c *cluster) kubeletVersions(ctx context.Context) (map[string]string, error) {
	versions := map[string]string{}
	return versions, kube.Until(ctx, "the API server", func(ctx context.Context) error {
		nodes, err := c.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, node := range nodes.Items {
			versions[node.Name] = node.Status.NodeInfo.KubeletVersion
		}
		return nil
	})
}

// aimAt makes every machine that joins from now on run another version.
func (c *cluster) aimAt(ctx context.Context, to deployers.Spec) error {
	c.Version, c.ReleaseURL = to.Version, strings.TrimRight(to.ReleaseURL, "/")
	// A joining replica takes the version of its control plane from here.
	configMaps := c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		config, err := configMaps.Get(ctx, "kubeadm-config", metav1.GetOptions{})
		if err != nil {
			return err
		}
		const key = "ClusterConfiguration"
		line := regexp.MustCompile(`(?m)^kubernetesVersion: .*$`)
		if !line.MatchString(config.Data[key]) {
			return errors.New("it names no kubernetesVersion")
		}
		config.Data[key] = line.ReplaceAllLiteralString(config.Data[key], "kubernetesVersion: "+c.Version)
		_, err = configMaps.Update(ctx, config, metav1.UpdateOptions{})
		return err
	})
	if err != nil {
		return fmt.Errorf("upgrade the ConfigMap kubeadm-config: %w", err)
	}
	if err := cloud.Save(c.ref, stateName, c.state); err != nil {
		return err
	}
	// The old machines keep the kube-proxy that they have.
	return c.patchProxy(ctx, fmt.Sprintf(
		`{"spec": {"updateStrategy": {"type": "OnDelete", "rollingUpdate": null}, `+
			`"template": {"spec": {"containers": [{"name": "kube-proxy", "image": %q}]}}}}`,
		"registry.k8s.io/kube-proxy:"+strings.ReplaceAll(c.Version, "+", "_")))
}

func (c *cluster) patchProxy(ctx context.Context, patch string) error {
	daemonSets := c.client.AppsV1().DaemonSets(metav1.NamespaceSystem)
	_, err := daemonSets.Patch(ctx, "kube-proxy", types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("upgrade kube-proxy: %w", err)
	}
	return nil
}

func (c *cluster) upgradeComponents(ctx context.Context) error {
	machines, err := c.cloud.List(ctx)
	if err != nil {
		return err
	}
	replicas, _ := ofRole(machines, replica)
	err = c.whileBooting(ctx, replicas, func(ctx context.Context) error {
		workloads, err := c.install(ctx)
		if err != nil {
			return err
		}
		return c.waitAvailable(ctx, workloads)
	})
	if err != nil {
		return fmt.Errorf("upgrade the cloud's components: %w", err)
	}
	return nil
}

// replaceAll replaces the machines of a role that versions shows to be behind.
func (c *cluster) replaceAll(ctx context.Context, r role, versions map[string]string) error {
	machines, err := c.cloud.List(ctx)
	if err != nil {
		return err
	}
	machines, next := ofRole(machines, r)
	what := map[role]string{replica: "control-plane replica", worker: "node"}[r]
	for _, old := range machines {
		if versions[old.Name] == c.Version {
			continue
		}
		c.host.Log.Info(fmt.Sprintf("replacing the %s %s", what, old.Name))
		if err := c.replace(ctx, old, Machine{Name: machineName(c.ref, r, next)}); err != nil {
			return fmt.Errorf("upgrade the %s %s: %w", what, old.Name, err)
		}
		next++
	}
	return nil
}

// replace keeps to the old machine's zone, where the disks of its pods are.
func (c *cluster) replace(ctx context.Context, old, successor Machine) error {
	c.Replacing, c.Successor = old.Name, successor.Name
	if err := cloud.Save(c.ref, stateName, c.state); err != nil {
		return err
	}
	if err := c.join(ctx, []Machine{successor}, []string{old.Zone}); err != nil {
		return err
	}
	return c.retire(ctx, old)
}

// resume ends a replacement that was cut short: it goes on if the successor has joined, and else removes that.
func (c *cluster) resume(ctx context.Context, machines []Machine, versions map[string]string) error {
	at := func(name string) int {
		return slices.IndexFunc(machines, func(m Machine) bool { return m.Name == name })
	}
	if at(c.Replacing) < 0 || at(c.Successor) < 0 {
		return nil
	}
	old, successor := machines[at(c.Replacing)], machines[at(c.Successor)]
	if _, joined := versions[successor.Name]; !joined {
		return c.remove(ctx, successor)
	}
	added := []Machine{successor}
	if err := c.whileBooting(ctx, added, func(ctx context.Context) error { return c.waitInService(ctx, added) }); err != nil {
		return err
	}
	return c.retire(ctx, old)
}

func (c *cluster) retire(ctx context.Context, m Machine) error {
	if err := kube.Drain(ctx, c.client, m.Name); err != nil {
		return err
	}
	if m.IsReplica() {
		return c.removeReplica(ctx, m)
	}
	return c.remove(ctx, m)
}
