package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
)

// missingAddons returns the add-ons that were asked for, or that the planned
// specs need, and that the cluster lacks.
func (e *execution) missingAddons(c *cluster) []deployers.Addon {
	wanted := slices.Clone(e.Clusters.Addons)
	for _, addon := range e.machine.Addons {
		_, present := control.Info{Features: c.entry.Cluster.Features}.Feature(addon.Feature)
		if e.Clusters.AutoAddons && !present && slices.Contains(addon.Deployments, c.deployer.Name) && e.suite.hasLabel("Feature:"+addon.Feature) {
			wanted = append(wanted, addon)
		}
	}
	return slices.DeleteFunc(wanted, func(addon deployers.Addon) bool {
		return slices.Contains(c.entry.Addons, ledger.Addon{Name: addon.Name, Ready: true})
	})
}

func (e *execution) installAddons(ctx context.Context, t task) error {
	c := t.cluster
	ctx, stop := e.watchCluster(ctx, t)
	defer stop()
	return c.entry.Amend(ctx, func() error {
		missing := e.missingAddons(c)
		for _, addon := range missing {
			if slices.Contains(c.entry.Addons, ledger.Addon{Name: addon.Name}) {
				return fmt.Errorf("an earlier run left the %s add-on half installed; replace the cluster, after: %s", addon.Name, removeCommand(c.name))
			}
		}
		first := len(c.entry.Addons)
		for _, addon := range missing {
			c.entry.Addons = append(c.entry.Addons, ledger.Addon{Name: addon.Name})
			c.entry.Ref.Options = withAddonOptions(c.entry.Ref.Options, e.Clusters.Options, addon)
		}
		if err := c.entry.Save(); err != nil {
			return err
		}

		var wg sync.WaitGroup
		added, errs := make([]deployers.Cluster, len(missing)), make([]error, len(missing))
		for i, addon := range missing {
			wg.Go(func() { added[i], errs[i] = e.install(ctx, t, addon) })
		}
		wg.Wait()
		for i := range missing {
			if errs[i] == nil {
				c.entry.Addons[first+i].Ready = true
				c.entry.Cluster = merge(c.entry.Cluster, added[i])
			}
		}
		e.hideSecrets(c)
		e.book.Emit(events.Event{Cluster: clusterEvent(c)})
		return errors.Join(context.Cause(ctx), errors.Join(errs...), c.entry.Save())
	})
}

func (e *execution) install(ctx context.Context, t task, addon deployers.Addon) (deployers.Cluster, error) {
	installer, record := addon.New(t.host), t.cluster.entry.Record
	want, err := e.spec(ctx, t, binariesOf(installer, record.Ref))
	var added deployers.Cluster
	if err == nil {
		want.Nodes = record.Spec.Nodes
		added, err = installer.Install(ctx, record.Ref, want, record.Cluster)
	}
	if err != nil {
		return added, fmt.Errorf("add-on %s: %w", addon.Name, err)
	}
	return added, nil
}

// withAddonOptions adds to a cluster's options those that an add-on is installed with.
func withAddonOptions(saved, given deployers.Options, addon deployers.Addon) deployers.Options {
	options := saved.WithDefaults(addon.Options)
	for _, option := range addon.Options {
		if value, ok := given[option.Key]; ok {
			options[option.Key] = value
		}
	}
	return options
}

func merge(cluster, added deployers.Cluster) deployers.Cluster {
	for _, feature := range added.Features {
		others := slices.DeleteFunc(slices.Clone(cluster.Features), func(f control.Feature) bool { return f.Name == feature.Name })
		cluster.Features = append(others, feature)
	}
	cluster.Timeouts = cluster.Timeouts.With(added.Timeouts)
	cluster.Env = slices.Concat(cluster.Env, added.Env)
	if added.Federation != nil {
		cluster.Federation = added.Federation
	}
	return cluster
}

// installers returns the installers of the add-ons that the task's cluster has, even in part.
func (e *execution) installers(t task) []deployers.Installer {
	var installers []deployers.Installer
	for _, installed := range t.cluster.entry.Addons {
		if addon, err := e.machine.Addon(installed.Name); err == nil {
			installers = append(installers, addon.New(t.host))
		}
	}
	return installers
}

// parts returns those of the cluster's deployer and installers that have an optional interface.
func parts[Optional any](e *execution, t task) []Optional {
	var able []Optional
	if deployer, ok := t.deployer().(Optional); ok {
		able = append(able, deployer)
	}
	for _, installer := range e.installers(t) {
		if part, ok := installer.(Optional); ok {
			able = append(able, part)
		}
	}
	return able
}
