package hollow

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/kube"
)

// Simulate replaces the fleet's simulation, as deployers.Simulator describes.
func (f *Fleet) Simulate(ctx context.Context, simulation deployers.Simulation) error {
	f.mu.Lock()
	f.simulation = simulation
	f.mu.Unlock()
	return f.Recheck(ctx)
}

func (f *Fleet) currentSimulation() deployers.Simulation {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.simulation
}

// Recheck looks at every pod again, as is needed when the runtime has a new image. It returns
// when their statuses are written, so that nobody takes a container to wait that no longer does.
func (f *Fleet) Recheck(ctx context.Context) error {
	var pending []*tenant
	f.mu.Lock()
	f.round++
	round := f.round
	for _, m := range f.machines {
		for _, t := range m.tenants {
			pending = append(pending, t)
			f.podQueue.Add(t)
		}
	}
	f.mu.Unlock()
	return kube.Until(ctx, "the hollow nodes to look at their pods again", func(context.Context) error {
		f.mu.Lock()
		defer f.mu.Unlock()
		if pending = slices.DeleteFunc(pending, func(t *tenant) bool { return t.round >= round }); len(pending) > 0 {
			return fmt.Errorf("%d are left, such as %s", len(pending), pending[0])
		}
		return nil
	})
}

// checkPod is syncPod, and records that the pod has had its look in this round.
func (f *Fleet) checkPod(ctx context.Context, t *tenant) error {
	f.mu.Lock()
	round := f.round
	f.mu.Unlock()
	err := f.syncPod(ctx, t)
	if !apierrors.IsConflict(err) { // any other failure may last, and is the pod's own
		f.mu.Lock()
		t.round = round
		f.mu.Unlock()
	}
	return err
}
