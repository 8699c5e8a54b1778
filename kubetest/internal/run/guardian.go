package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/kubetest/kubetest/artifacts"
	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	guardianRole = "guardian"
	// recoveryDumpTime keeps a dump from delaying the teardown of a dead run.
	recoveryDumpTime = 15 * time.Second
)

// GuardianRole is the process that waits for a runner to die, and then finishes its run.
func GuardianRole(machine func() (Machine, error)) proc.Role {
	return proc.Role{Name: guardianRole, Main: func(ctx context.Context, args []string) error {
		m, err := machine()
		if err != nil || len(args) != 2 {
			return errors.Join(err, errors.New("want a ledger and a run"))
		}
		m.Ledger.Home = args[0]
		if err := m.Ledger.AwaitEnd(args[1]); err != nil {
			return err
		}
		_, err = m.recoverRun(context.WithoutCancel(ctx), args[1], Unattended(artifacts.NewRedactor(m.Env, nil)))
		return err
	}}
}

func guardianTag(run string) string { return run + "/guardian" }

func (e *execution) postGuardian() error {
	command := proc.Self(guardianRole, e.machine.Ledger.Home, e.journal.ID)
	command.Owner = guardianTag(e.journal.ID)
	var err error
	if e.guardianEnded, err = proc.Start(command, filepath.Join(e.journal.WorkDir(), "guardian.log")); err != nil {
		return fmt.Errorf("post the guardian: %w", err)
	}
	return nil
}

// end takes the run out of the ledger, and only then dismisses the guardian, which would do so for us.
func (e *execution) end(ctx context.Context) error {
	return errors.Join(e.journal.End(), proc.Reap(context.WithoutCancel(ctx), guardianTag(e.journal.ID)))
}

// settle finishes the dead run, if there is one, that holds the named cluster.
func (m Machine) settle(ctx context.Context, name string, terminal Terminal) error {
	record, err := m.Ledger.Read(name)
	if err != nil || record.Holder == nil || m.Ledger.Alive(ctx, record.Holder.Run) {
		return nil // whoever opens the record reports what is wrong with it
	}
	terminal.Events.Emit(events.Event{Time: time.Now(), Notice: fmt.Sprintf("the run that held cluster %s died; waiting for its teardown", name)})
	_, err = m.recoverRun(ctx, record.Holder.Run, Unattended(terminal.Redactor))
	return err
}

// recoverRun finishes a run whose process died: it ends the run's commands,
// removes or keeps its clusters as the run would have, and completes its reports.
// It does nothing about a run that lives or is finished, and then returns no clusters.
func (m Machine) recoverRun(ctx context.Context, id string, terminal Terminal) ([]*cluster, error) {
	journal, err := m.Ledger.Adopt(ctx, id)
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

	c := Config{Down: true, Budgets: Budgets{Dump: min(journal.DumpTimeout, recoveryDumpTime), Down: journal.DownTimeout, Grace: teardownGrace}.Complete(0)}
	e := newExecution(m, c, terminal, journal)
	e.reopenBook(ctx)
	defer e.book.Close()
	if journal.SkipDump {
		close(e.hurry)
	}
	if !e.book.Result().Finished && e.book.Path() != "" {
		e.problem(events.Infrastructure, fmt.Errorf("the guardian or a sweep finished this run, whose runner ended%s", cmp.Or(e.doing(), " between steps")))
	}
	e.endRunningSteps()

	records, _ := m.Ledger.List() // a sweep reports those that cannot be read
	for _, record := range records {
		if record.Holder != nil && record.Holder.Run == id {
			err = errors.Join(err, e.takeOver(ctx, record.Ref.Name))
		}
	}
	e.teardown(ctx, teardownStages(e.Config))
	e.finish(ctx)
	e.writeReports()
	if err != nil || e.unfinished.Load() {
		return e.clusters, err
	}
	return e.clusters, journal.End()
}

// reopenBook takes over the dead run's directory, if it is still there and still that run's.
func (e *execution) reopenBook(ctx context.Context) {
	if e.journal.Dump == "" {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if dir, err := artifacts.Reopen(ctx, e.journal.Dump, e.journal.ID, e.dirOptions()); err == nil {
		e.book = dir
	}
}

// takeOver adds a cluster of the ledger to those that this execution tears down.
func (e *execution) takeOver(ctx context.Context, name string) error {
	entry, err := e.journal.Open(ctx, name)
	if err != nil {
		return err
	}
	deployer, err := e.machine.DeployerOf(entry.Record)
	if err != nil {
		entry.Close()
		return fmt.Errorf("cluster %s: %w", name, err)
	}
	if entry.Phase == ledger.Creating && entry.Holder != nil && !entry.Stays() {
		// What an unfinished Up started may still be creating things.
		if err := proc.Reap(ctx, entry.Ref.ID); err != nil {
			entry.Close()
			return fmt.Errorf("cluster %s: %w", name, err)
		}
	}
	c := &cluster{name: name, deployer: deployer, entry: entry}
	e.clusters, e.Clusters.Names = append(e.clusters, c), append(e.Clusters.Names, name)
	e.Budgets.Down = max(e.Budgets.Down, deployer.DownTime)
	e.hideSecrets(c)
	e.startHeartbeat(c)
	return nil
}

func (e *execution) endRunningSteps() {
	steps, _ := e.book.Running()
	for _, step := range steps {
		step.Status, step.Class, step.Message = events.Failed, events.Infrastructure, "the runner ended during this step"
		e.book.Emit(events.Event{Step: &step})
	}
}
