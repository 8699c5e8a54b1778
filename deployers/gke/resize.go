package gke

import (
	"context"
	"fmt"

	"google.golang.org/api/container/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/internal/kube"
)

// Resize spreads nodes over the pools, one at a time, since GKE runs one operation on a cluster.
func (d deployer) Resize(ctx context.Context, ref deployers.Ref, nodes int) error {
	if nodes < 0 {
		return fmt.Errorf("cannot resize to %d nodes", nodes)
	}
	e, err := d.connect(ctx, ref)
	if err != nil {
		return err
	}
	c, err := e.theCluster(ctx)
	if err != nil {
		return err
	}
	location, pools := c.Location, c.NodePools
	for i, pool := range pools {
		size := &container.SetNodePoolSizeRequest{NodeCount: share(nodes, len(pools), i), ForceSendFields: []string{"NodeCount"}}
		if err := change(ctx, e, location, e.api.Clusters.NodePools.SetSize(e.path(location)+"/nodePools/"+pool.Name, size)); err != nil {
			return fmt.Errorf("resize the pool %s: %w", pool.Name, err)
		}
	}
	client, err := cloud.Client(ref, e.Authorize)
	if err != nil {
		return err
	}
	err = kube.Until(ctx, fmt.Sprintf("exactly %d nodes", nodes), func(ctx context.Context) error {
		list, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err == nil && len(list.Items) != nodes {
			err = fmt.Errorf("there are %d", len(list.Items))
		}
		return err
	})
	if err != nil {
		return err
	}
	return kube.WaitNodes(ctx, client, "", nodes)
}
