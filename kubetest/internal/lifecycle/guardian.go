package lifecycle

import (
	"cmp"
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
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	guardianRole = "guardian"
	// recoveryDumpTime keeps a dump from delaying the teardown of a dead run.
	recoveryDumpTime = 15 * time.Second
)

// postGuardian starts the process that waits for the runner to die, and then finishes its run.
func postGuardian(r *run) (err error) {
	command := proc.Self(guardianRole, r.environment.Ledger.Home, r.journal.ID)
	command.Owner = r.journal.ID + "/guardian"
	if r.guardian, err = proc.StartDaemon(command, filepath.Join(r.journal.WorkDir(), "guardian.log")); err != nil {
		return fmt.Errorf("post the guardian: %w", err)
	}
	// In a container the guardian dies with us.
	r.runner.Options.CanDetach = func() bool {
		return r.guardian.Lives() && os.Getpid() != 1 && r.environment.Getenv("JOB_SPEC") == "" && r.environment.Getenv("PROW_JOB_ID") == ""
	}
	return nil
}

// leaveLedger ends the run there, and only then dismisses the guardian, which would do so for us.
func leaveLedger(r *run) error {
	if r.guardian != nil {
		defer r.guardian.Kill()
	}
	return r.journal.End()
}

func guard(ctx context.Context, environment cluster.Environment, id string, terminal runner.Terminal) error {
	if err := environment.Ledger.AwaitEnd(id); err != nil {
		return err
	}
	_, err := recoverRun(context.WithoutCancel(ctx), environment, id, terminal)
	return err
}

// recoverRun finishes a run whose process died: it ends the run's commands, runs its cleanups,
// removes or keeps its clusters as the run would have, and completes its reports.
// It does nothing about a run that lives or is finished, and then returns no clusters.
func recoverRun(ctx context.Context, environment cluster.Environment, id string, terminal runner.Terminal) ([]*cluster.Handle, error) {
	journal, err := environment.Ledger.Adopt(ctx, id)
	if errors.Is(err, ledger.ErrAlive) || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	defer journal.Close()
	if err := proc.Reap(ctx, id); err != nil {
		return nil, fmt.Errorf("end the commands of run %s: %w", id, err) // Down must not run beside Up
	}

	timeouts := job.Timeouts{Dump: min(journal.DumpTimeout, recoveryDumpTime), Down: journal.DownTimeout}
	r := removalRun(environment, timeouts, terminal, journal)
	reopen(ctx, r)
	defer r.runner.Recorder.Close()
	if journal.SkipDump {
		r.runner.RequestKill()
	}
	if !r.runner.Recorder.Result().Finished && r.dir() != "" {
		when := cmp.Or(r.runner.Doing(), " between steps")
		r.runner.Problem(events.Infrastructure, fmt.Errorf("the guardian or a sweep finished this run, whose runner ended%s", when))
	}
	running, _ := r.runner.Recorder.Running()
	for _, step := range running {
		step.Status, step.Class, step.Message = events.Failed, events.Infrastructure, "the runner ended during this step"
		r.runner.Emit(events.Event{Step: &step})
	}

	records, _ := environment.Ledger.List() // a sweep reports those that cannot be read
	for _, record := range records {
		if record.Holder != nil && record.Holder.Run == id || record.Holder == nil && slices.Contains(journal.Removes, record.Ref.ID) {
			c, untaken := takeOver(ctx, r, record.Ref.Name)
			if untaken == nil && c.Record().Holder == nil {
				untaken = c.Hold()
			}
			err = errors.Join(err, untaken)
		}
	}
	tearDown(ctx, r, r.plan())
	finish(ctx, r)
	r.runner.UpdateReports()
	if err != nil || r.runner.Unfinished() {
		return r.clusters, err
	}
	return r.clusters, journal.End()
}

// removalRun returns a run that only tears down the clusters that it takes over.
func removalRun(environment cluster.Environment, timeouts job.Timeouts, terminal runner.Terminal, journal *ledger.Journal) *run {
	timeouts.Grace = job.TeardownGrace
	removal := job.Job{Down: true, Clusters: job.Clusters{Origin: job.Kept}, Timeouts: timeouts.Complete(0)}
	return newRun(environment, removal, terminal, journal)
}

// reopen takes over the dead run's directory, if it is still there and still that run's.
func reopen(ctx context.Context, r *run) {
	if r.journal.Dump == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if dir, err := rundir.Reopen(ctx, r.journal.Dump, r.journal.ID, dirOptions(r)); err == nil {
		r.runner.Recorder = dir
	}
}

// takeOver adds a cluster of the ledger to those that the run tears down.
func takeOver(ctx context.Context, r *run, name string) (*cluster.Handle, error) {
	c := r.manager.Handle(name, cluster.Request{}, cluster.Policy{Fate: ledger.Remove}, nil)
	if err := c.Open(ctx, true); err != nil {
		return nil, err
	}
	record := c.Record()
	if record.Phase == ledger.Creating && record.Holder != nil && !record.Stays() {
		// What an unfinished Up started may still be creating things.
		if err := proc.Reap(ctx, record.Ref.ID); err != nil {
			c.Close()
			return nil, fmt.Errorf("cluster %s: %w", name, err)
		}
	}
	c.Build = cluster.Resolved(r.environment.Fetcher, record.Release)
	c.KeepLease()
	r.clusters = append(r.clusters, c)
	r.runner.Options.NameClusters = len(r.clusters) > 1
	return c, nil
}
