package gke

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"google.golang.org/api/container/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/internal/kube"
)

// controlPlaneVersion is a pool's alias for the version that the control plane runs.
const controlPlaneVersion = "-"

// Upgrade has GKE upgrade the control plane, and then one pool after another. GKE drains the nodes.
func (d deployer) Upgrade(ctx context.Context, ref deployers.Ref, to deployers.Upgrade) error {
	e, err := d.connect(ctx, ref)
	if err != nil {
		return err
	}
	c, err := e.theCluster(ctx)
	if err != nil {
		return err
	}
	version := strings.TrimPrefix(to.Spec.Version, "v")
	if !isBuildOf(c.CurrentMasterVersion, version) {
		if err := e.upgradeControlPlane(ctx, c.Location, version); err != nil {
			return fmt.Errorf("upgrade the control plane to %s: %w", version, err)
		}
	}
	client, err := cloud.Client(ref, e.Authorize)
	if err != nil {
		return err
	}
	if err := kube.WaitAPI(ctx, client); err != nil || to.ControlPlaneOnly {
		return err
	}
	for _, pool := range c.NodePools {
		if isBuildOf(pool.Version, version) {
			continue
		}
		e.Log.Info("upgrading the node pool " + pool.Name)
		update := e.api.Clusters.NodePools.Update(e.path(c.Location)+"/nodePools/"+pool.Name, &container.UpdateNodePoolRequest{
			NodeVersion: controlPlaneVersion, ImageType: cmp.Or(pool.Config, &container.NodeConfig{}).ImageType,
		})
		if err := change(ctx, e, c.Location, update); err != nil {
			return fmt.Errorf("upgrade the node pool %s: %w", pool.Name, err)
		}
	}
	return kube.Until(ctx, "the upgraded nodes", func(ctx context.Context) error {
		nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, node := range nodes.Items {
			if has := node.Status.NodeInfo.KubeletVersion; !isBuildOf(has, "v"+version) {
				return fmt.Errorf("%s runs %s", node.Name, has)
			}
			if err := kube.NodeReady(&node); err != nil {
				return err
			}
		}
		return nil
	})
}

func (e engine) upgradeControlPlane(ctx context.Context, location, version string) error {
	if _, err := e.findVersion(ctx, location, version); err != nil {
		return err
	}
	e.Log.Info("upgrading the control plane")
	return change(ctx, e, location, e.api.Clusters.UpdateMaster(e.path(location), &container.UpdateMasterRequest{MasterVersion: version}))
}
