package steps

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/signals/proc"
)

const decoyKubeconfig = `apiVersion: v1
kind: Config
current-context: none
contexts: [{name: none, context: {cluster: none}}]
clusters: [{name: none, cluster: {server: "http://%s"}}]
`

// runUnlessItNeedsCluster runs a command for a deployment that has no cluster, so that generating code works there and
// installing a chart is left out. The kubeconfig leads to a port of ours, and a command that calls it is stopped.
func runUnlessItNeedsCluster(ctx context.Context, t runner.Task, command proc.Command, kubeconfig, deployment string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("%w: %w", proc.ErrNotStarted, err)
	}
	defer listener.Close()
	if err := os.WriteFile(kubeconfig, fmt.Appendf(nil, decoyKubeconfig, listener.Addr()), 0o600); err != nil {
		return fmt.Errorf("%w: %w", proc.ErrNotStarted, err)
	}
	// For what the command leaves running, when the port is no longer ours.
	defer os.WriteFile(kubeconfig, []byte(cluster.NowhereKubeconfig), 0o600) //nolint:errcheck // it has just been written

	needsCluster := fmt.Errorf("it needs a cluster, and the %s deployment has none", deployment)
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() {
		if call, err := listener.Accept(); err == nil {
			stop(needsCluster)
			_, _ = call.Close(), listener.Close()
		}
	}()
	err = proc.Run(running, command)
	if !errors.Is(context.Cause(running), needsCluster) {
		return err
	}
	t.Noticef("%s is left out, since %v", t.Name, needsCluster)
	return runner.LeftOut{Why: needsCluster}
}
