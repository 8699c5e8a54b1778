package kind

import (
	"context"
	"fmt"
	"os"
	"time"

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
	if err := d.create(ctx, ref, config, chooseImage(ref, want)); err != nil {
		return deployers.Cluster{}, err
	}
	if err := d.awaitUsable(ctx, ref, config); err != nil {
		return deployers.Cluster{}, err
	}
	if err := shareKubeconfig(ctx, ref); err != nil {
		return deployers.Cluster{}, err
	}
	return deployers.Cluster{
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

func (d deployer) create(ctx context.Context, ref deployers.Ref, config *v1alpha4.Cluster, image nodeImage) error {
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
	if err := os.MkdirAll(kindnode.SharedDir(ref), 0o755); err != nil {
		return err
	}
	env, err := gateOf(ref).open(engine, ref)
	if err != nil {
		return err
	}

	if image.source != "" {
		if err := d.build(ctx, ref, env, image); err != nil {
			return err
		}
	}
	for _, name := range nodeImages(config) {
		if err := d.ensureImage(ctx, engine, name); err != nil {
			return err
		}
	}
	defer os.RemoveAll(savedDir(ref))
	load, err := d.pack(ctx, engine, ref)
	if err != nil {
		return err
	}
	return delegate(ctx, d, createRole, env, createJob{Engine: engine.Name, Config: config, Kubeconfig: ref.Kubeconfig(), Load: load})
}
