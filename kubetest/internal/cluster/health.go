package cluster

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// apiPatience is how long an API server may take to answer once its deployer calls it up.
const apiPatience = 20 * time.Second

// Check makes sure that a kept cluster can be tested.
func (c *Handle) Check(ctx context.Context, t runner.Task) error {
	if c.entry.Phase != ledger.Up {
		return fmt.Errorf("cluster %s is not up (its state is %q); remove it with: %s", c.name, c.entry.Phase, RemoveCommand(c.name))
	}
	ctx, stop := c.Watch(ctx, t)
	defer stop()
	err := c.connect(ctx, t)
	if err != nil && events.ClassOf(err, "") != events.Usage {
		return fmt.Errorf("%w\nremove the cluster with: %s", cmp.Or(context.Cause(ctx), err), RemoveCommand(c.name))
	}
	return err
}

// Probe asks the API server, if there is one, for its version.
func (c *Handle) Probe(ctx context.Context) (version string, err error) {
	if c.entry.Cluster.NoAPI {
		return "", nil
	}
	return ServerVersion(ctx, c.entry.Ref.Kubeconfig())
}

// ServerVersion asks the API server that a kubeconfig leads to.
func ServerVersion(ctx context.Context, kubeconfig string) (string, error) {
	return kube.Version(ctx, kubeconfig)
}

// connect checks that the cluster's API server answers with the right version, and announces the cluster.
func (c *Handle) connect(ctx context.Context, t runner.Task) error {
	if !c.entry.Cluster.NoAPI {
		kubeconfig := c.entry.Ref.Kubeconfig()
		_, err := kube.Client(kubeconfig) // a broken file is not worth waiting for
		if err != nil {
			return err
		}
		var last error
		err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, apiPatience, true, func(ctx context.Context) (bool, error) {
			version, err := kube.Version(ctx, kubeconfig)
			if last == nil || ctx.Err() == nil {
				last = err
			}
			c.version = version
			return err == nil, nil
		})
		if err != nil {
			return fmt.Errorf("the API server of cluster %s does not answer: %w", c.name, cmp.Or(last, err))
		}
		t.Metadata("server-version", c.version)
	}
	for key, value := range c.entry.Cluster.Metadata {
		t.Metadata(key, value)
	}
	if err := c.checkVersion(ctx, t); err != nil {
		return err
	}
	c.usable = true
	c.manager.Reporter.Emit(events.Event{Cluster: c.event()})
	return nil
}

// Version is the cluster's version as far as it is known: its API server's, else that of its build.
func (c *Handle) Version() string { return cmp.Or(c.version, c.Record().Release.Version) }

// checkVersion keeps a pass from being credited to a version that the cluster does not run.
func (c *Handle) checkVersion(ctx context.Context, t runner.Task) error {
	asked, err := c.Build.Resolve(ctx, t)
	if err != nil || !asked.Chosen || c.AllowSkew || !Differ(asked.Version, c.Version()) {
		return err
	}
	remedy := "drop --extract, or use a cluster of that version"
	if !c.created && c.Ref().Options[KubeconfigOption] == "" {
		remedy += ". If the file asks for it, run: " + ResetCommand(c.name)
	}
	return usage("cluster %s runs Kubernetes %s, so it cannot test %s; %s", c.name, c.Version(), asked.Version, remedy)
}

// Death is what a Watcher saw.
type Death struct {
	Name string
	Why  error
}

func (d Death) Error() string { return fmt.Sprintf("cluster %s died: %v", d.Name, d.Why) }

// Watch returns a context that ends, with a Death, if the deployer or an add-on sees the cluster die.
func (c *Handle) Watch(ctx context.Context, t runner.Task) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	ref := c.entry.Ref
	var watching sync.WaitGroup
	for _, watcher := range Parts[deployers.Watcher](c, t.Host) {
		watching.Go(func() {
			if err := watcher.Watch(ctx, ref); err != nil {
				cancel(events.Classify(events.Infrastructure, Death{ref.Name, err}))
			}
		})
	}
	return ctx, func() {
		cancel(nil)
		watching.Wait()
	}
}
