package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/internal/kubeapi"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// TimeoutOption precedes a control.Wait in the key of an --option.
const TimeoutOption = "timeout."

func (e *execution) runSuite(ctx context.Context, t task) error {
	if err := e.followServerVersion(ctx, t); err != nil {
		return err
	}
	e.announcePlan()
	options := e.runOptions(t)
	options.Parallel, options.Retries = e.Suite.Parallel, e.Suite.Retries
	kubectl := ""
	if !e.Suite.Source.IsBuiltin() {
		kubectl = e.kubectl(ctx, t)
	}
	for _, c := range e.clusters {
		t.cluster = c
		target, stop := e.target(ctx, t, kubectl)
		defer stop()
		options.Targets = append(options.Targets, target)
	}
	return e.suite.prepared.Run(ctx, e.suite.plan, options)
}

func (e *execution) runOptions(t task) tester.RunOptions {
	return tester.RunOptions{
		Repeat: e.Repeat, UntilItFails: e.UntilItFails, Grace: e.Budgets.Grace,
		Dir: owned{e.book, e.Owners}, Output: t.host.Output,
	}
}

// target describes the task's cluster to a tester, and watches it until stop is called.
func (e *execution) target(ctx context.Context, t task, kubectl string) (_ tester.Target, stop func()) {
	record := t.cluster.entry.Record
	record.Cluster.Timeouts = record.Cluster.Timeouts.With(chosenTimeouts(record.Ref.Options)).With(chosenTimeouts(e.Clusters.Options))
	var providers []any
	for _, installer := range e.installers(t) {
		providers = append(providers, installer)
	}
	target := tester.Target{
		Name: t.cluster.name, Kubeconfig: record.Ref.Kubeconfig(), Env: e.testEnv(t, kubectl), Kubectl: kubectl,
		Control: deployers.Handler(record.Ref, record.Cluster, append(providers, t.deployer())...),
	}
	if !record.Cluster.NoAPI {
		target.Probe = func(ctx context.Context) error {
			client, err := kubeapi.New(target.Kubeconfig)
			if err == nil {
				_, err = client.Version(ctx)
			}
			return err
		}
	}
	dead := make(chan error, 1)
	target.Dead = dead
	alive, stop := e.watchCluster(context.WithoutCancel(ctx), t)
	context.AfterFunc(alive, func() {
		if death, died := errors.AsType[clusterDeath](context.Cause(alive)); died {
			dead <- death.why
		}
	})
	return target, stop
}

func chosenTimeouts(options deployers.Options) control.Timeouts {
	timeouts := control.Timeouts{}
	for key := range options {
		if wait, ok := strings.CutPrefix(key, TimeoutOption); ok {
			timeouts[control.Wait(wait)] = options.Duration(key)
		}
	}
	return timeouts
}

// testEnv is the whole environment of a test on the task's cluster.
func (e *execution) testEnv(t task, kubectl string) []string {
	record := t.cluster.entry.Record
	env := slices.Concat(t.host.Env, testVariables(record.Ref, e.book.Path()), record.Cluster.Env)
	if kubectl != "" {
		env = append(env, fmt.Sprintf("PATH=%s%c%s", filepath.Dir(kubectl), os.PathListSeparator, t.host.Getenv("PATH")))
	}
	return env
}

func testVariables(ref deployers.Ref, runDir string) []string {
	return append(kubeapi.ClientEnv(ref.Kubeconfig()), "ARTIFACTS="+runDir, "KUBETEST_CLUSTER="+ref.Name)
}
