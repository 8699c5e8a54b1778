package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/internal/wire"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// TimeoutOption precedes a control.Wait in the key of an --option.
const TimeoutOption = "timeout."

// NowhereKubeconfig makes every client fail before it connects. An empty one would lead them to localhost:8080.
const NowhereKubeconfig = "apiVersion: v1\nkind: Config\ncurrent-context: no-cluster-is-up\n"

// CopyKubeconfig returns a kubeconfig that one step may edit as it likes. It lies beside
// the original, so that relative paths hold, and goes away with the cluster at the latest.
func (c *Handle) CopyKubeconfig() (string, error) {
	original := c.Ref().Kubeconfig()
	data, err := os.ReadFile(original)
	if err != nil || len(data) == 0 {
		data = []byte(NowhereKubeconfig)
	}
	path := fmt.Sprintf("%s-%s-%d", original, c.manager.Journal.ID, c.copies.Add(1))
	return path, os.WriteFile(path, data, 0o600)
}

// Variables returns what leads a command to the cluster through a kubeconfig.
func Variables(ref deployers.Ref, kubeconfig string) []string {
	return append(kube.ClientEnv(kubeconfig), "KUBETEST_CLUSTER="+ref.Name)
}

// WithKubectl puts the directory of kubectl, unless that is "", first on the PATH of env.
func WithKubectl(env []string, kubectl string) []string {
	if kubectl == "" {
		return env
	}
	path := deployers.Host{Env: env}.Getenv("PATH")
	return slices.Concat(env, []string{fmt.Sprintf("PATH=%s%c%s", filepath.Dir(kubectl), os.PathListSeparator, path)})
}

// Handler answers a suite's requests about the cluster. upgrade may be nil.
func (c *Handle) Handler(host deployers.Host, upgrade *deployers.PlannedUpgrade) wire.Handler {
	record := c.entry.Record
	record.Cluster.Timeouts = record.Cluster.Timeouts.With(chosenTimeouts(record.Ref.Options)).With(chosenTimeouts(c.Options))
	var providers []any
	if upgrade != nil {
		providers = append(providers, *upgrade)
	}
	for _, installer := range c.installers(host) {
		providers = append(providers, installer)
	}
	return deployers.Handler(record.Ref, record.Cluster, append(providers, c.Deployer.New(host))...)
}

func chosenTimeouts(options deployers.Options) control.Timeouts {
	timeouts := control.Timeouts{}
	for key := range options {
		if wait, ok := strings.CutPrefix(key, TimeoutOption); ok {
			timeouts[control.Wait(wait)] = options.Duration(key)
		}
	}
	return timeouts
}

// Scripts returns, for --dry-run, what a deployer made of scripts would run.
func (c *Handle) Scripts(logDir string) deployers.Commands {
	commander, ok := As[deployers.Commander](c, c.manager.Environment.SilentHost())
	if !ok {
		return deployers.Commands{}
	}
	return commander.Commands(c.Ref(), c.Spec, logDir)
}

// Resize sets the number of the cluster's nodes.
func (c *Handle) Resize(ctx context.Context, t runner.Task, nodes int) error {
	resizer, able := As[deployers.Resizer](c, t.Host)
	_, stated := control.Info{Features: c.Record().Cluster.Features}.Feature(control.Resize)
	if !able || !stated {
		return usage("cluster %s (%s) cannot be resized; make a new one with --nodes", c.name, c.Deployer.Name)
	}
	if err := resizer.Resize(ctx, c.Ref(), nodes); err != nil {
		return err
	}
	return c.Amend(ctx, func(record *ledger.Record) {
		record.Spec.Nodes, record.Spec.NoNodes = nodes, false
		record.Provenance = cmp.Or(record.Provenance, new(ledger.Provenance))
		if made := record.Provenance; !slices.Contains(made.Typed, ledger.NodesKey) { // from now on it beats the file's
			made.Typed = append(made.Typed, ledger.NodesKey)
		}
	})
}

// Simulate replaces the rules of a cluster whose nodes are hollow. Other clusters have no use for them.
func (c *Handle) Simulate(ctx context.Context, t runner.Task, rules deployers.Simulation) error {
	simulator, ok := As[deployers.Simulator](c, t.Host)
	if !ok {
		return nil
	}
	if err := simulator.Simulate(ctx, c.Ref(), rules); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}
