package steps

import (
	"context"
	"fmt"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// Network says which network a step's commands are in. Empty is this machine's.
type Network string

const clusterNetwork Network = "cluster"

func (n Network) check(j job.Job) error {
	switch {
	case n == "":
		return nil
	case n != clusterNetwork:
		return fmt.Errorf("its network can only be %s, not %q", clusterNetwork, string(n))
	case j.Clusters.Deployer.New == nil:
		return nil
	}
	if err := cluster.CheckEntry(j.Clusters.Deployer); err != nil {
		return fmt.Errorf("it cannot have network: %s: %w", clusterNetwork, err)
	}
	return nil
}

// wrapper returns the words to put before the step's commands. lasting is for a step whose processes outlive it.
func (n Network) wrapper(ctx context.Context, t runner.Task, site *Site, lasting bool) ([]string, error) {
	if n == "" {
		return nil, nil
	}
	return site.Cluster.EnterNetwork(ctx, t, lasting)
}
