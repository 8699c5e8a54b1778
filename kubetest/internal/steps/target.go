package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
)

// tools is what one kind of test needs beside a cluster. Every field is optional.
type tools struct {
	kubectl string
	env     []string
	node    func(context.Context, deployers.NodeTest) error
	own     func(context.Context, driver.Batch) error
	restore func()
}

// testChoices are a test step's keys that say how it runs. A zero leaves the choice to the job.
type testChoices struct {
	words    []string // that no shell reads, unless one is among them
	home     Home
	network  Network
	parallel int
	timeout  time.Duration
}

// testStep runs the planned tests of one step on the clusters.
type testStep struct {
	tests  *Tests
	step   job.Step
	action testAction
	sites  []*Site
	// upgrade, if set, is the next step, which these tests may ask for.
	upgrade *upgrade
	// renewal, if set, returns the stages that replace a cluster which tests have used.
	renewal func(*Site) (removal, creation []runner.Stage)

	mu   sync.Mutex
	open map[string]openTarget // by the name that the tester knows
}

type openTarget struct {
	site  *Site
	close func()
}

func (ts *testStep) runnable() runner.Runnable {
	step := runner.Runnable{
		Name: ts.step.Name, Limit: ts.step.Limit(), Continue: true,
		If:       func(runner.Status) bool { return ts.tests.mayHave(ts.step.Name) },
		Describe: func() runner.Description { return ts.action.describe(ts.tests.settings, ts.step, ts.sites) },
		Run:      func(ctx context.Context, t runner.Task) error { return noneRan(ts.run(ctx, t)) },
	}
	if _, command := ts.action.(*Test); command && len(ts.sites) == 1 {
		step.Cluster = ts.sites[0].Cluster.Name()
	}
	return step
}

func (ts *testStep) run(ctx context.Context, t runner.Task) error {
	if err := ts.tests.settle(ctx, t, ts.step); err != nil {
		return err
	}
	options := ts.tests.runOptions(ctx, t)
	own, settings := ts.action.choices(), ts.tests.settings
	options.Parallel, options.Timeout = cmp.Or(own.parallel, settings.Parallel), cmp.Or(own.timeout, settings.Timeout)
	options.Retries = settings.Retries
	noteMisspelled(t, own.words)
	ts.tests.plan.Announce(options.Dir)
	ts.open = map[string]openTarget{}
	defer ts.closeAll()
	for _, site := range ts.sites {
		target, err := ts.openOn(ctx, t, site, site.Cluster.Name())
		if err != nil {
			return err
		}
		options.Targets = append(options.Targets, target)
	}
	if ts.renewal != nil {
		options.Fresh = func(ctx context.Context, used tester.Target) (tester.Target, error) {
			return ts.renew(ctx, t, used.Name)
		}
	}
	defer ts.upgrade.await()
	return ts.tests.plan.Run(ctx, ts.step.Name, options)
}

func (ts *testStep) openOn(ctx context.Context, t runner.Task, site *Site, name string) (tester.Target, error) {
	have, err := ts.action.equip(ctx, t, site, ts.step, ts.tests.plan.UsesEnvtest(ts.step.Name))
	if err != nil {
		return tester.Target{}, err
	}
	access, err := site.reach(t, have.kubectl, slices.Concat(have.env, ts.step.Env))
	if err == nil {
		access, err = access.at(ts.action.choices().home)
	}
	if err != nil {
		return tester.Target{}, err
	}
	wrapper, err := ts.action.choices().network.wrapper(ctx, t, site, false)
	if err != nil {
		return tester.Target{}, err
	}
	target, stop := watchedTarget(ctx, t, site.Cluster)
	target.Wrapper = wrapper
	target.Name, target.Kubeconfig, target.Kubectl, target.Node = name, access.kubeconfig, access.kubectl, have.node
	target.Env, target.Variables = access.env, access.variables
	target.OwnTest = have.own
	target.Control = site.Cluster.Handler(t.Host, ts.upgrade.offer(ctx, t, site))

	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.open[name] = openTarget{site, sync.OnceFunc(func() {
		stop()
		access.remove()
		if have.restore != nil {
			have.restore()
		}
	})}
	return target, nil
}

// renew replaces a cluster that tests have used.
func (ts *testStep) renew(ctx context.Context, t runner.Task, name string) (tester.Target, error) {
	ts.mu.Lock()
	old := ts.open[name]
	ts.mu.Unlock()
	old.close()
	removal, creation := ts.renewal(old.site)
	err := t.Run(ctx, removal...)
	if err == nil {
		old.site.Cluster.Build = ts.tests.build // an upgrade may have replaced it
		err = t.Run(ctx, creation...)
	}
	if err != nil {
		return tester.Target{}, fmt.Errorf("there is no fresh cluster: %w", err)
	}
	return ts.openOn(ctx, t, old.site, name)
}

func (ts *testStep) closeAll() {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for _, target := range ts.open {
		target.close()
	}
}

// watchedTarget describes a cluster to a tester, but for its environment, and watches it until stop is called.
func watchedTarget(ctx context.Context, t runner.Task, c *cluster.Handle) (_ tester.Target, stop func()) {
	dead, kubeconfig := make(chan error, 1), c.Ref().Kubeconfig()
	target := tester.Target{
		Name: c.Name(), Kubeconfig: kubeconfig, NoAPI: c.Record().Cluster.NoAPI, Control: c.Handler(t.Host, nil), Dead: dead,
	}
	if !target.NoAPI {
		target.Probe = func(ctx context.Context) error {
			_, err := cluster.ServerVersion(ctx, kubeconfig)
			return err
		}
	}
	alive, stop := c.Watch(context.WithoutCancel(ctx), t)
	context.AfterFunc(alive, func() {
		if death, died := errors.AsType[cluster.Death](context.Cause(alive)); died {
			dead <- death.Why
		}
	})
	return target, stop
}
