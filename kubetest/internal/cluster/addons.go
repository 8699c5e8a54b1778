package cluster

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
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// MissingAddons returns the add-ons that the cluster lacks: of those that were asked
// for, and of the implied ones whose feature it does not have anyway.
func (c *Handle) MissingAddons(implied []deployers.Addon) []deployers.Addon {
	record, wanted := c.Record(), slices.Clone(c.Addons)
	for _, addon := range implied {
		if _, present := (control.Info{Features: record.Cluster.Features}).Feature(addon.Feature); !present && !c.askedFor(addon) {
			wanted = append(wanted, addon)
		}
	}
	return slices.DeleteFunc(wanted, func(addon deployers.Addon) bool {
		return slices.Contains(record.Addons, ledger.Addon{Name: addon.Name, Ready: true})
	})
}

func (c *Handle) askedFor(addon deployers.Addon) bool {
	return slices.ContainsFunc(c.Addons, func(asked deployers.Addon) bool { return asked.Name == addon.Name })
}

// InstallAddons installs the missing add-ons side by side. An implied one that cannot work here is left out.
func (c *Handle) InstallAddons(ctx context.Context, t runner.Task, implied []deployers.Addon) error {
	defer c.change()()
	ctx, stop := c.Watch(ctx, t)
	defer stop()
	return c.entry.Amend(ctx, func() error {
		missing := c.MissingAddons(implied)
		for _, addon := range missing {
			if slices.Contains(c.entry.Addons, ledger.Addon{Name: addon.Name}) {
				return fmt.Errorf("an earlier run left the %s add-on half installed; replace the cluster with: %s",
					addon.Name, ResetCommand(c.name))
			}
		}
		c.noteAddons(missing)
		if err := c.entry.Save(); err != nil {
			return err
		}
		err := c.startAddons(ctx, t, missing)()
		c.hideSecrets()
		c.manager.Reporter.Emit(events.Event{Cluster: c.event()})
		return errors.Join(context.Cause(ctx), err, c.entry.Save())
	})
}

// standaloneAddons returns the missing add-ons that can be installed beside Up.
func (c *Handle) standaloneAddons(implied []deployers.Addon) []deployers.Addon {
	return slices.DeleteFunc(c.MissingAddons(implied), func(addon deployers.Addon) bool { return !addon.Standalone })
}

// noteAddons puts add-ons in the record, which must be saved before they are installed.
func (c *Handle) noteAddons(addons []deployers.Addon) {
	for _, addon := range addons {
		c.entry.Addons = append(c.entry.Addons, ledger.Addon{Name: addon.Name})
		c.entry.Ref.Options = withAddonOptions(c.entry.Ref.Options, c.Options, addon)
	}
}

// startAddons begins to install add-ons that have been noted. finish waits for them, and puts what they add in the record.
func (c *Handle) startAddons(ctx context.Context, t runner.Task, addons []deployers.Addon) (finish func() error) {
	var installing sync.WaitGroup
	record, added, errs := c.entry.Record, make([]deployers.Cluster, len(addons)), make([]error, len(addons))
	for i, addon := range addons {
		installing.Go(func() { added[i], errs[i] = c.install(ctx, t, addon, record) })
	}
	return func() error {
		installing.Wait()
		for i, addon := range addons {
			at := slices.Index(c.entry.Addons, ledger.Addon{Name: addon.Name})
			if errs[i] == nil {
				c.entry.Addons[at].Ready = true
				c.entry.Cluster = merge(c.entry.Cluster, added[i])
			} else if errors.Is(errs[i], errors.ErrUnsupported) && !c.askedFor(addon) {
				t.Log.Warn(fmt.Sprintf("the tests that need it are skipped: %v", errs[i]))
				if errs[i] = addon.New(t.Host).Remove(ctx, c.entry.Ref); errs[i] == nil {
					c.entry.Addons = slices.Delete(c.entry.Addons, at, at+1)
				}
			}
		}
		return errors.Join(errs...)
	}
}

func (c *Handle) install(ctx context.Context, t runner.Task, addon deployers.Addon, record ledger.Record) (deployers.Cluster, error) {
	var added deployers.Cluster
	installer := addon.New(t.Host)
	var names []string
	if user, ok := deployers.As[deployers.BinaryUser](installer, record.Ref); ok {
		names = user.Binaries(record.Ref)
	}
	want, err := c.spec(ctx, t, c.Build, names)
	if err == nil {
		want.Nodes, want.NoNodes = record.Spec.Nodes, record.Spec.NoNodes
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

// installers returns the installers of the add-ons that the cluster has, even in part.
func (c *Handle) installers(host deployers.Host) (installers []deployers.Installer) {
	for _, installed := range c.entry.Addons {
		if addon, err := c.manager.Environment.Addon(installed.Name); err == nil {
			installers = append(installers, addon.New(host))
		}
	}
	return installers
}

// Parts returns those of the cluster's deployer and installers that have an optional interface.
func Parts[Ability any](c *Handle, host deployers.Host) (able []Ability) {
	if deployer, ok := As[Ability](c, host); ok {
		able = append(able, deployer)
	}
	for _, installer := range c.installers(host) {
		if part, ok := deployers.As[Ability](installer, c.Ref()); ok {
			able = append(able, part)
		}
	}
	return able
}

// OfferedAddons returns the add-ons that the cluster could have, and whether it has each.
func (c *Handle) OfferedAddons() map[string]bool {
	offered := map[string]bool{}
	for _, addon := range c.manager.Environment.Addons {
		if slices.Contains(addon.Deployments, c.Deployer.Name) {
			offered[addon.Name] = slices.Contains(c.Record().Addons, ledger.Addon{Name: addon.Name, Ready: true})
		}
	}
	return offered
}
