package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/signals"
)

// begin enters the run in the ledger, posts its guardian, takes hold of kept clusters and claims the run directory.
func begin(ctx context.Context, environment cluster.Environment, j job.Job, terminal runner.Terminal) (*run, error) {
	removes := j.Removes()
	journal, err := enterLedger(ctx, environment, removes)
	if err != nil {
		return nil, err
	}
	r := newRun(environment, j, terminal, journal)
	var missed []error
	if err = postGuardian(r); err == nil {
		missed, err = openClusters(ctx, r)
	}
	var unclaimed error
	if err == nil {
		if unclaimed = claim(ctx, r); !removes { // nothing may stop a removal
			err = unclaimed
		}
	}
	if err != nil {
		for _, c := range r.clusters {
			c.Close()
		}
		return nil, errors.Join(err, leaveLedger(r))
	}
	journal.Dump, journal.DumpTimeout, journal.DownTimeout, journal.Sockets = r.dir(), j.Timeouts.Dump, j.Timeouts.Down, socketDir(journal)
	unsaved := journal.Save()
	announce(r)
	recordCommit(ctx, r)
	for _, err := range missed {
		r.runner.Problem(events.ClassOf(err, events.Infrastructure), err)
	}
	if err := errors.Join(unclaimed, unsaved, holdClusters(r)); err != nil {
		r.runner.Abort(events.Infrastructure, err)
	}
	r.runner.UpdateReports()
	return r, nil
}

// enterLedger begins a run. One that removes clusters goes ahead even if the ledger is full.
func enterLedger(ctx context.Context, environment cluster.Environment, removes bool) (*ledger.Journal, error) {
	journal, err := environment.Ledger.Begin(ctx)
	if err != nil && removes {
		if aside, asideErr := environment.Ledger.BeginAside(); asideErr == nil {
			return aside, nil
		}
	}
	return journal, err
}

// openClusters frees the names of new clusters, and locks the kept ones. It returns
// why some could not be had, if the job goes on without them.
func openClusters(ctx context.Context, r *run) (missed []error, _ error) {
	j := r.job
	upgrades := slices.ContainsFunc(j.AllSteps(), func(s job.Step) bool {
		_, ok := s.Action.(*steps.Upgrade)
		return ok
	})
	for i, c := range r.clusters {
		if err := awaitFree(ctx, r, c.Name()); err != nil && j.Clusters.All && !errors.As(err, new(signals.Interrupt)) {
			missed = append(missed, err)
			continue
		} else if err != nil {
			return nil, err
		}
		if !j.Clusters.Recorded() {
			continue
		}
		err := c.Open(ctx, j.Down || j.Clusters.Origin == job.Replaced || upgrades)
		switch {
		case errors.Is(err, fs.ErrNotExist) && !j.UsesCluster():
			continue // it went meanwhile, as was asked
		case errors.Is(err, fs.ErrNotExist):
			err = events.Classify(events.Usage, fmt.Errorf("cluster %s is gone; create it with --up", c.Name()))
		case errors.Is(err, ledger.ErrBusy):
			err = events.Classify(events.Usage, fmt.Errorf("%w; wait for that run, or interrupt it", err))
		}
		if err != nil && !j.Clusters.All {
			return nil, err
		} else if err != nil {
			missed = append(missed, err)
			continue
		}
		recorded := c.Record().Release
		if initial := c.Record().Initial; initial != nil && upgrades && j.Clusters.Origin == job.Replaced {
			recorded = *initial // the new cluster is to have the job's upgrade too
		}
		if !j.Release.Chosen && i == 0 {
			r.build.Set(recorded)
		} else if !j.Release.Chosen {
			c.Build = cluster.Resolved(r.environment.Fetcher, recorded)
		}
	}
	return missed, nil
}

// awaitFree waits until the name is held by no dead run and no spare that is coming up, nor, if the
// job wants it for a new cluster, by an expired one. A signal ends the wait and the command.
func awaitFree(ctx context.Context, r *run, name string) error {
	environment := r.environment
	record, err := environment.Ledger.Read(name)
	expired := r.job.Clusters.Origin == job.Created && record.Expired(time.Now()) && record.Phase != ledger.Removing
	if err != nil || record.Holder == nil && !expired {
		return nil // whoever opens the record reports what is wrong with it
	}
	say := func(format string) {
		r.terminal.Events.Emit(events.Event{Time: time.Now(), Notice: fmt.Sprintf(format, name)})
	}
	free := make(chan error, 1)
	go func() {
		var err error
		if record.Spare != nil && record.Holder != nil && environment.Ledger.Alive(ctx, record.Holder.Run) {
			say("waiting for the spare %s, which is coming up")
			_ = environment.Ledger.AwaitEnd(record.Holder.Run) // it fails if the run has ended
			record, _ = environment.Ledger.Read(name)
		}
		if expired {
			say("removing cluster %s, which has expired")
			// If it stays, its name is taken.
			_, _ = Sweep(ctx, environment, SweepRequest{Only: name}, runner.Unattended(r.terminal.Redactor))
		} else if record.Holder != nil && !environment.Ledger.Alive(ctx, record.Holder.Run) {
			say("the run that held cluster %s died; waiting for its teardown")
			_, err = recoverRun(ctx, environment, record.Holder.Run, runner.Unattended(r.terminal.Redactor))
		}
		free <- err
	}()
	select {
	case err := <-free:
		return err
	case interrupt := <-r.terminal.Interrupts:
		return interrupt
	}
}

// holdClusters records that kept clusters are to go, so that they do even if we die.
func holdClusters(r *run) (err error) {
	for _, c := range r.clusters {
		if c.Recorded() && r.job.Down {
			err = errors.Join(err, c.Hold())
		}
		c.KeepLease()
	}
	return err
}

// claim takes the run directory. A job without one is recorded in memory.
func claim(ctx context.Context, r *run) error {
	if r.job.Dump == "" {
		return nil
	}
	options := dirOptions(r)
	options.Continues = slices.Clone(r.job.VariantClusters)
	for _, c := range r.clusters {
		// A reset begins a new report, as the new cluster does.
		if c.Recorded() && r.job.Clusters.Origin == job.Kept {
			options.Continues = append(options.Continues, c.Ref().ID)
		}
	}
	dir, err := rundir.Claim(ctx, r.job.Dump, options)
	if err != nil {
		return fmt.Errorf("open the run directory: %w; choose another with --dump", err)
	}
	r.runner.Recorder = dir
	return nil
}

func dirOptions(r *run) rundir.Options {
	return rundir.Options{
		Redactor: r.terminal.Redactor, Observers: []events.Sink{r.terminal.Events},
		SkipDirs: []string{r.environment.Ledger.Home, r.environment.Fetcher.CacheDir},
		Spyglass: r.job.Upload != nil || r.environment.Getenv("PROW_JOB_ID") != "",
	}
}

func announce(r *run) {
	j := r.job
	r.runner.Emit(events.Event{Run: &events.Run{
		Schema: events.Schema, ID: r.journal.ID, Version: r.environment.Version,
		Args: j.Args, Rerun: j.Rerun.Anywhere, Tests: j.HasTests(), Variant: j.Variant, Matrix: j.Matrix, Rows: j.Rows,
	}})
	if dir, ok := r.runner.Recorder.(*rundir.Dir); ok && dir.Diverted() != "" {
		r.runner.Noticef("%s", dir.Diverted())
	}
	for _, notice := range j.Notices {
		r.runner.Noticef("%s", notice)
	}
	r.runner.Metadata("kubetest-version", r.environment.Version)
}

// socketDir names a directory for the testers' files, short enough to hold Unix sockets.
func socketDir(journal *ledger.Journal) string {
	const longestTemp = 50
	temp := os.TempDir()
	if len(temp) > longestTemp || !filepath.IsAbs(temp) {
		temp = "/tmp"
	}
	return filepath.Join(temp, "kubetest-"+journal.ID)
}
