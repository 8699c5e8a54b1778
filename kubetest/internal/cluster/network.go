package cluster

import (
	"context"
	"errors"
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
