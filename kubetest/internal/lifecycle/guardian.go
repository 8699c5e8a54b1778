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
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	guardianRole = "guardian"
	// recoveryDumpTime keeps a dump from delaying the teardown of a dead run.
	recoveryDumpTime = 15 * time.Second
)

// postGuardian starts the process that waits for the runner to die, and then finishes its run.
func postGuardian(r *job.Run) (err error) {
	command := proc.SelfAfter(r.Journal.LockPath(), guardianRole, r.Environment.Ledger.Home, r.Journal.ID)
	command.Owner = r.Journal.ID + "/guardian"
	if r.Guardian, err = proc.StartDaemon(command, filepath.Join(r.Journal.WorkDir(), "guardian.log")); err != nil {
		return fmt.Errorf("post the guardian: %w", err)
	}
	// In a container the guardian dies with us.
	r.CanDetach = func() bool {
		return r.Guardian.Lives() && os.Getpid() != 1 && r.Environment.Getenv("JOB_SPEC") == "" && r.Environment.Getenv("PROW_JOB_ID") == ""
	}
	return nil
}

// leaveLedger ends the run there, and only then dismisses the guardian, which would do so for us.
func leaveLedger(r *job.Run) error {
	if r.Guardian != nil {
		defer r.Guardian.Kill()
	}
	return r.Journal.End()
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
func recoverRun(ctx context.Context, environment cluster.Environment, id string, terminal runner.Terminal) ([]*cluster.Cluster, error) {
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

	r := removalRun(environment, job.Timeouts{Dump: min(journal.DumpTimeout, recoveryDumpTime), Down: journal.DownTimeout}, terminal, journal)
	reopen(ctx, r)
	defer r.Close()
	if journal.SkipDump {
		r.RequestKill()
	}
	if !r.Result().Finished && r.Path() != "" {
		r.Problem(events.Infrastructure, fmt.Errorf("the guardian or a sweep finished this run, whose runner ended%s", cmp.Or(r.Doing(), " between steps")))
	}
	running, _ := r.Running()
	for _, step := range running {
		step.Status, step.Class, step.Message = events.Failed, events.Infrastructure, "the runner ended during this step"
		r.Emit(events.Event{Step: &step})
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
	tearDown(ctx, r, steps.NewPlan(r))
	finish(ctx, r)
	r.UpdateReports()
	if err != nil || r.Unfinished() {
		return r.Clusters, err
	}
	return r.Clusters, journal.End()
}

// removalRun returns a run that only tears down the clusters that it takes over.
func removalRun(environment cluster.Environment, timeouts job.Timeouts, terminal runner.Terminal, journal *ledger.Run) *job.Run {
	timeouts.Grace = job.TeardownGrace
	return job.NewRun(environment, job.Job{Down: true, Clusters: job.Clusters{Origin: job.Kept}, Timeouts: timeouts.Complete(0)}, terminal, journal)
}

// reopen takes over the dead run's directory, if it is still there and still that run's.
func reopen(ctx context.Context, r *job.Run) {
	if r.Journal.Dump == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if dir, err := rundir.Reopen(ctx, r.Journal.Dump, r.Journal.ID, dirOptions(r)); err == nil {
		r.Recorder = dir
	}
}

// takeOver adds a cluster of the ledger to those that the run tears down.
func takeOver(ctx context.Context, r *job.Run, name string) (*cluster.Cluster, error) {
	c := r.Cluster(name, cluster.Request{}, cluster.Policy{Fate: ledger.Remove}, nil)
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
	c.Build = cluster.Resolved(record.Release)
	c.KeepLease()
	r.Clusters = append(r.Clusters, c)
	r.NameClusters, r.Job.Timeouts.Down = len(r.Clusters) > 1, max(r.Job.Timeouts.Down, c.Deployer.DownTime)
	return c, nil
}
