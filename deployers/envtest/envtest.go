// Package envtest makes no cluster. It gives suites that use controller-runtime's
// envtest the binaries from which they start control planes of their own.
package envtest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kubetest/kubetest/deployers"
)

// Definition returns the deployer of --deployment=envtest.
func Definition() deployers.Definition {
	return deployers.Definition{
		Name:    "envtest",
		Summary: "no cluster: the suites start control planes of their own, from the binaries of --extract",
		PerRun:  true,
		New:     func(deployers.Host) deployers.Deployer { return deployer{} },
	}
}

type deployer struct{}

func (deployer) Binaries(deployers.Ref) []string { return deployers.EnvtestBinaries() }

func (deployer) Up(ctx context.Context, ref deployers.Ref, want deployers.Spec) (deployers.Cluster, error) {
	if ctx.Err() != nil {
		return deployers.Cluster{}, context.Cause(ctx)
	}
	env, err := deployers.EnvtestAssets(filepath.Join(ref.StateDir, "assets"), want.Binaries)
	if err != nil {
		return deployers.Cluster{}, fmt.Errorf("prepare KUBEBUILDER_ASSETS: %w", err)
	}
	return deployers.Cluster{NoAPI: true, Env: append(env, "USE_EXISTING_CLUSTER=false")}, nil
}

// Down has no process to end: the control planes are children of the tests, and end with them.
func (deployer) Down(_ context.Context, ref deployers.Ref) error {
	return os.RemoveAll(filepath.Join(ref.StateDir, "assets"))
}
