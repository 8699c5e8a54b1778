// Package kubemark adds many hollow nodes to the control plane of another deployer.
package kubemark

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/signals/proc"
)

// Definition returns the deployer of --deployment=kubemark. The option "base"
// picks one of bases, by default the first. Their roles are theirs to register.
func Definition(bases ...deployers.Definition) deployers.Definition {
	definition := deployers.Definition{
		Name:    "kubemark",
		Summary: "many hollow nodes on the control plane of another deployment",
		Options: options(bases),
		Roles:   []proc.Role{daemon.Role(daemonRole, serve), {Name: podRole, Main: servePod}},
		New:     func(host deployers.Host) deployers.Deployer { return deployer{host, bases} },
	}
	for _, base := range bases {
		definition.OpenOptions = definition.OpenOptions || base.OpenOptions
	}
	return definition
}

type deployer struct {
	host  deployers.Host
	bases []deployers.Definition
}

func (d deployer) Up(ctx context.Context, ref deployers.Ref, want deployers.Spec) (deployers.Cluster, error) {
	l, err := d.layout(ref)
	if err != nil {
		return deployers.Cluster{}, err
	}
	want.Simulate.All = true
	if l.upstream {
		d.warnOfRules(want.Simulate)
	}
	if l.inBase() {
		want.Nodes += l.count
		return l.base.Up(ctx, l.baseRef, want)
	}
	cluster, err := l.base.Up(ctx, l.baseRef, want)
	if err != nil {
		return cluster, err
	}
	if cluster.NoAPI {
		return cluster, errors.New("the base deployment gives no kubeconfig for hollow nodes to use")
	}
	if l.inPods {
		if err = l.saveSimulation(want.Simulate); err == nil {
			err = l.startPods(ctx, d.host.Log)
		}
	} else {
		err = l.startDaemon(ctx, d.host, want)
	}
	if err != nil {
		return cluster, err
	}
	if !l.nodes.Tainted {
		client, err := kube.Client(ref.Kubeconfig())
		if err == nil {
			err = kube.WaitSchedulable(ctx, client)
		}
		if err != nil {
			return cluster, err
		}
	}
	return l.describe(cluster), nil
}

// describe keeps the features of the base that the hollow nodes leave true.
func (l layout) describe(cluster deployers.Cluster) deployers.Cluster {
	cluster.Features = slices.DeleteFunc(slices.Clone(cluster.Features), func(f control.Feature) bool {
		return f.Name != control.HAMaster && f.Name != control.StopComponent
	})
	cluster.Features = append(cluster.Features,
		control.Feature{Name: control.Containers, Simulated: "hollow nodes run no containers, and simulate them all"},
		control.Feature{Name: control.Resize})
	if !l.upstream && !l.inPods {
		cluster.Features = append(cluster.Features, control.Feature{Name: control.StopNode})
	}
	if l.upstream {
		cluster.Timeouts = cluster.Timeouts.With(control.Timeouts{control.NodeReady: 5 * time.Minute})
	}
	return cluster
}

// Down goes on after a failure, so that as little as possible is left.
func (d deployer) Down(ctx context.Context, ref deployers.Ref) error {
	l, err := d.locate(ref)
	if err != nil {
		return err
	}
	var problems []error
	if l.inPods && (l.borrowed() || ref.Options["host-kubeconfig"] != "") {
		problems = append(problems, l.removePods(ctx))
	}
	if l.borrowed() {
		problems = append(problems, proc.Reap(ctx, ref.ID), l.leaveBase(ctx))
	}
	return errors.Join(append(problems, l.base.Down(ctx, l.baseRef), proc.Reap(ctx, ref.ID), removeUpstreamFiles(l.daemon().LogDir()))...)
}
