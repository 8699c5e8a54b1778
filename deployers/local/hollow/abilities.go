package hollow

import (
	"context"

	"github.com/kubetest/kubetest/deployers"
)

// Abilities makes a fleet a deployers.Resizer, NodeStopper and Simulator.
type Abilities struct {
	Fleet *Fleet
}

// Resize is Fleet.Resize.
func (a Abilities) Resize(ctx context.Context, _ deployers.Ref, nodes int) error {
	return a.Fleet.Resize(ctx, nodes)
}

// StopNode is Fleet.StopNode.
func (a Abilities) StopNode(ctx context.Context, _ deployers.Ref, node string) error {
	return a.Fleet.StopNode(ctx, node)
}

// StartNode is Fleet.StartNode.
func (a Abilities) StartNode(ctx context.Context, _ deployers.Ref, node string) error {
	return a.Fleet.StartNode(ctx, node)
}

// Simulate is Fleet.Simulate.
func (a Abilities) Simulate(ctx context.Context, _ deployers.Ref, simulation deployers.Simulation) error {
	return a.Fleet.Simulate(ctx, simulation)
}
