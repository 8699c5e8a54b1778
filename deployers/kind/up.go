package kind

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
)

func (d deployer) Up(ctx context.Context, ref deployers.Ref, want deployers.Spec) (deployers.Cluster, error) {
	config, err := configFor(ref, want)
	if err != nil {
		return deployers.Cluster{}, err
	}
	if err := d.create(ctx, ref, want, config); err != nil {
		return deployers.Cluster{}, err
	}
	if want.BareNode {
		return deployers.Cluster{NoAPI: true}, d.prepareBareNode(ctx, ref)
	}
	if err := d.awaitUsable(ctx, ref, config); err != nil {
		return deployers.Cluster{}, err
	}
	if err := shareKubeconfig(ctx, ref); err != nil {
		return deployers.Cluster{}, err
	}
	return deployers.Cluster{
		// The kind command reads the first, and kubebuilder's e2e tests the second. Without them they use the cluster "kind".
		Env:      []string{"KIND_CLUSTER_NAME=" + ref.Name, "KIND_CLUSTER=" + ref.Name},
		Features: []control.Feature{{Name: control.Containers}, {Name: control.StopNode}, {Name: control.StopComponent}},
		// All nodes share one machine's CPUs with the tests, and a pod may have to pull its image.
		Timeouts: control.Timeouts{
			control.Controller: 3 * time.Minute,
			control.PodStart:   5 * time.Minute,
			control.PodDelete:  3 * time.Minute,
			control.NodeReady:  5 * time.Minute,
		},
	}, nil
}

func (d deployer) create(ctx context.Context, ref deployers.Ref, want deployers.Spec, config *v1alpha4.Cluster) error {
	engine, err := kindnode.Detect(ctx, d.host.Env)
	if err != nil {
		return err
	}
	if check := checkName(ctx, engine, ref.Name); check.Failed {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return fmt.Errorf("%s: %s", check.Detail, check.Remedy)
	}
	engine = engine.Pinned(ctx)
	if err := engine.Remember(ref); err != nil {
		return err
	}
	if err := makeSharedDir(ref); err != nil {
		return err
	}
	env, err := gateOf(ref).open(engine, ref)
	if err != nil {
		return err
	}

	if image := chooseImage(ref, want); image.source != "" {
		if err := d.build(ctx, ref, env, image); err != nil {
			return err
		}
	}
	for _, name := range nodeImages(config) {
		if err := d.ensureImage(ctx, engine, name, optionImage); err != nil {
			return err
		}
	}

	// While the library runs kubeadm, the nodes are given what else they need.
	configured := make(chan struct{})
	markConfigured := sync.OnceFunc(func() { close(configured) })
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		job := createJob{Engine: engine.Name, Config: config, Kubeconfig: ref.Kubeconfig(), Bare: want.BareNode}
		err := delegate(ctx, d, createRole, env, job, func(step string) {
			if d.host.Log.Info(step); step == kubeadmStep {
				markConfigured()
			}
		})
		if err == nil {
			markConfigured()
		}
		return err
	})
	group.Go(func() error { return d.equip(ctx, engine, ref, want, config, configured) })
	return group.Wait()
}

// equip loads the images and sets the firewall rule of each node, once configured is closed.
func (d deployer) equip(
	ctx context.Context, engine kindnode.Engine, ref deployers.Ref, want deployers.Spec,
	config *v1alpha4.Cluster, configured <-chan struct{},
) error {
	sources, remove, err := sourcesToLoad(ctx, engine, ref)
	if err != nil {
		return err
	}
	defer remove()
	for _, source := range sources {
		if _, err := source.open(); err != nil {
			return err
		}
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-configured:
	}
	nodes, err := engine.Nodes(ctx, ref)
	if err == nil {
		err = d.pullThroughCache(ctx, engine, ref, nodes, want.CacheDir)
	}
	if err != nil {
		return err
	}
	for _, node := range nodes {
		d.dropEarlyConnections(ctx, engine, node.Name, config)
	}
	_, err = d.load(ctx, engine, nodes, sources, want.Images)
	return err
}
