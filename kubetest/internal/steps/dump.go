package steps

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/evidence"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// Dump collects a cluster's objects and logs into dir.
func Dump(site *Site, dir string) runner.Runnable {
	c := site.Cluster
	return runner.Runnable{
		Name: "DumpClusterLogs", Cluster: c.Name(), Limit: site.Timeouts.ForDump(), Continue: true,
		If: func(status runner.Status) bool {
			return c.MayExist() && !status.Killing && site.Dir != "" && c.Record().Phase != ledger.Removing
		},
		Describe: func() runner.Description {
			return runner.Does("collect logs, within %v", site.Timeouts.Dump)().With(site.Scripts(dir).Logs...)
		},
		Run: func(ctx context.Context, t runner.Task) error { return collect(ctx, t, site, dir) },
	}
}

// finalDump is left out where the logs would tell nothing: of a good cluster that stays untested, or of a spare.
func finalDump(site *Site, tests, down bool) runner.Runnable {
	step, c := Dump(site, site.logDir()), site.Cluster
	possible, run, failed := step.If, step.Run, false
	step.Run = func(ctx context.Context, t runner.Task) error {
		if failed && c.Usable() {
			site.noteAwaitedAddons(ctx, t)
		}
		return run(ctx, t)
	}
	step.If = func(status runner.Status) bool {
		failed = status.Failed
		telling := c.Record().Phase == ledger.Creating || tests && c.Usable() || status.Failed || c.ToRemove()
		return possible(status) && c.Record().Spare == nil && telling
	}
	if !tests && !down {
		step.Describe = nil
	}
	return step
}

// collect gathers, side by side, the API's objects and the logs of the deployer and the add-ons.
func collect(ctx context.Context, t runner.Task, site *Site, dir string) error {
	c := site.Cluster
	record := *c.Record()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { cancel(awaitHaste(ctx, t, site.Timeouts.DumpAfterSignal)) }()

	collectors := cluster.Parts[deployers.LogCollector](c, t.Host)
	var collecting sync.WaitGroup
	errs := make([]error, len(collectors)+1)
	for i, collector := range collectors {
		collecting.Go(func() { errs[i] = collector.CollectLogs(ctx, record.Ref, dir) })
	}
	if record.Phase == ledger.Up && !record.Cluster.NoAPI {
		errs[len(collectors)] = evidence.Dump(ctx, site.evidence(t), dir)
	}
	collecting.Wait()
	return errors.Join(errs...)
}

// awaitHaste returns why a dump must make way for Down, or nil once ctx ends.
func awaitHaste(ctx context.Context, t runner.Task, afterSignal time.Duration) error {
	var overdue <-chan time.Time
	for stopping, killing := t.Signals(); ; stopping = nil {
		select {
		case <-ctx.Done():
			return nil
		case <-killing:
			return events.Classify(events.Interrupted, errors.New("cut short by a second signal"))
		case <-overdue:
			return events.Classify(events.Interrupted, errors.New("cut short, so that teardown ends before Prow kills the job"))
		case <-stopping:
			if afterSignal > 0 {
				overdue = time.After(afterSignal)
			}
		}
	}
}
