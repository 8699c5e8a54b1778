package gke

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/internal/kube"
)

// Upgrade has GKE upgrade the control plane, and then one pool after another. GKE drains the nodes.
func (d deployer) Upgrade(ctx context.Context, ref deployers.Ref, to deployers.Upgrade) error {
	e, err := d.connect(ref)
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
		update := poolUpgrade{NodeVersion: controlPlaneVersion, ImageType: pool.Config.ImageType}
		if err := e.change(ctx, c.Location, request(http.MethodPut, e.path(c.Location)+"/nodePools/"+pool.Name, update)); err != nil {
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
	return e.change(ctx, location, request(http.MethodPost, e.path(location)+":updateMaster", masterUpgrade{MasterVersion: version}))
}
