package run

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/kubeapi"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
)

// apiPatience is how long an API server may take to answer once its deployer calls it up.
const apiPatience = 20 * time.Second

// checkUp makes sure that a kept cluster can be tested.
func (e *execution) checkUp(ctx context.Context, t task) error {
	c := t.cluster
	if c.entry.Phase != ledger.Up {
		return fmt.Errorf("cluster %s is not up (its state is %q); remove it with: %s", c.name, c.entry.Phase, removeCommand(c.name))
	}
	ctx, stop := e.watchCluster(ctx, t)
	defer stop()
	if err := e.connect(ctx, c); err != nil {
		return fmt.Errorf("%w\nremove the cluster with: %s", cmp.Or(context.Cause(ctx), err), removeCommand(c.name))
	}
	return nil
}

// connect checks that the cluster's API server answers, and announces the cluster.
func (e *execution) connect(ctx context.Context, c *cluster) error {
	if !c.entry.Cluster.NoAPI {
		client, err := kubeapi.New(c.entry.Ref.Kubeconfig())
		if err != nil {
			return err
		}
		var last error
		err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, apiPatience, true, func(ctx context.Context) (bool, error) {
			version, err := client.Version(ctx)
			if last == nil || ctx.Err() == nil {
				last = err
			}
			c.version = version
			return err == nil, nil
		})
		if err != nil {
			return fmt.Errorf("the API server of cluster %s does not answer: %w", c.name, cmp.Or(last, err))
		}
		e.metadata("server-version", c.version)
	}
	c.usable = true
	e.book.Emit(events.Event{Cluster: clusterEvent(c)})
	return nil
}

// clusterDeath is what a Watcher saw.
type clusterDeath struct {
	name string
	why  error
}

func (d clusterDeath) Error() string { return fmt.Sprintf("cluster %s died: %v", d.name, d.why) }

// watchCluster returns a context that ends, with the reason, if the deployer or an add-on sees the cluster die.
func (e *execution) watchCluster(ctx context.Context, t task) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	ref := t.cluster.entry.Ref
	var watching sync.WaitGroup
	for _, watcher := range parts[deployers.Watcher](e, t) {
		watching.Go(func() {
			if err := watcher.Watch(ctx, ref); err != nil {
				cancel(events.Classify(events.Infrastructure, clusterDeath{ref.Name, err}))
			}
		})
	}
	return ctx, func() {
		cancel(nil)
		watching.Wait()
	}
}
