package cluster

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// GiveKubeProxy fetches kube-proxy for a deployer that runs it itself. Without it pods still run, so a failure is a warning.
func (c *Handle) GiveKubeProxy(ctx context.Context, t runner.Task) {
	user, ok := As[deployers.KubeProxyUser](c, t.Host)
	if !ok || runtime.GOOS != "linux" {
		return
	}
	const name = "kube-proxy"
	paths, err := c.Build.Binaries(ctx, t, name)
	if err == nil {
		err = user.UseKubeProxy(ctx, c.Ref(), paths[name])
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, errors.ErrUnsupported) {
		t.Log.Warn("the addresses of Services will not work without kube-proxy: " + err.Error())
	}
}

func enterer(d Deployer, host deployers.Host) (deployers.NetworkEnterer, error) {
	able, ok := deployers.As[deployers.NetworkEnterer](d.New(host), deployers.Ref{})
	if !ok {
		return nil, fmt.Errorf("the %s deployer lets no step into its network; use local or kind, or kubectl port-forward", d.Name)
	}
	return able, nil
}

// CheckEntry says why commands could not enter the network of a deployer's clusters from this machine.
func CheckEntry(d Deployer) error {
	able, err := enterer(d, Environment{}.SilentHost())
	if err == nil {
		_, err = able.EnterNetwork(context.Background(), deployers.Ref{}, false)
	}
	return err
}

// EnterNetwork returns the words to put before a command so that it runs in the cluster's network.
func (c *Handle) EnterNetwork(ctx context.Context, t runner.Task, lasting bool) ([]string, error) {
	able, err := enterer(c.Deployer, t.Host)
	if err != nil {
		return nil, err
	}
	c.GiveKubeProxy(ctx, t)
	return able.EnterNetwork(ctx, c.Ref(), lasting)
}
