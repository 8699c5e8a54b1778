package kubemark

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/wire"
)

// Simulate simulates every container, as Up does: the pods of a kubemark cluster are load, not programs under test.
func (d deployer) Simulate(ctx context.Context, ref deployers.Ref, simulation deployers.Simulation) error {
	l, err := d.layout(ref)
	if err != nil {
		return err
	}
	simulation.All = true
	switch base, able := deployers.As[deployers.Simulator](l.base, l.baseRef); {
	case l.inBase() && able:
		return base.Simulate(ctx, l.baseRef, simulation)
	case l.upstream:
		d.warnOfRules(simulation)
		return nil
	case l.inPods:
		return carriers{l}.simulate(ctx, simulation)
	}
	body, err := json.Marshal(simulation)
	if err != nil {
		return err
	}
	_, err = l.daemon().Ask(ctx, wire.Request{Verb: wire.VerbSimulate, Body: body})
	return err
}

func (d deployer) warnOfRules(simulation deployers.Simulation) {
	if len(simulation.Rules) > 0 {
		d.host.Log.Warn("hollow-runtime=upstream ignores simulate rules: each of its containers runs until it is stopped")
	}
}

// simulate replaces the carriers. The new ones take over the nodes and their pods.
func (c carriers) simulate(ctx context.Context, simulation deployers.Simulation) error {
	_, base, err := c.clients()
	if err != nil {
		return err
	}
	nodes, err := base.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: selector(c.nodes)})
	if err != nil {
		return err
	}
	if err := c.saveSimulation(simulation); err != nil {
		return err
	}
	return c.Resize(ctx, c.ref, len(nodes.Items))
}

// simulationFile keeps the rules for the carriers that a later process adds.
func (l layout) simulationFile() string { return filepath.Join(l.ref.StateDir, "simulation.json") }

func (l layout) saveSimulation(simulation deployers.Simulation) error {
	data, err := json.Marshal(simulation)
	if err != nil {
		return err
	}
	return os.WriteFile(l.simulationFile(), data, 0o600)
}

func (l layout) savedSimulation() (simulation deployers.Simulation, err error) {
	data, err := os.ReadFile(l.simulationFile())
	if errors.Is(err, fs.ErrNotExist) {
		return deployers.Simulation{All: true}, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &simulation)
	}
	return simulation, err
}
