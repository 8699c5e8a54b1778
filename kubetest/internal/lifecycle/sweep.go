package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// findTime bounds the search of a cloud for expired clusters.
const findTime = 10 * time.Minute

// SweepRequest says what to sweep. The zero value is the whole ledger.
type SweepRequest struct {
	DryRun bool
	// Only, if set, names the one cluster to look at.
	Only string
	// Unasked leaves alone what a guardian is at work on, and what an earlier Down could not remove.
	Unasked bool
	// Cloud, if set, is also searched for expired clusters by their labels.
	Cloud   *cluster.Deployer
	Options deployers.Options
}

// Swept is a cluster that a sweep found to be due.
type Swept struct {
	Name       string `json:"name"`
	Deployment string `json:"deployment"`
	Reason     string `json:"reason"`
	Removed    bool   `json:"removed"`
}

type sweep struct {
	SweepRequest
	environment cluster.Environment
	terminal    runner.Terminal
}

// Sweep removes what dead runs left and what has expired. Its error is
// events.Leaked if something that is due remains.
func Sweep(ctx context.Context, environment cluster.Environment, request SweepRequest, terminal runner.Terminal) ([]Swept, error) {
	s := sweep{request, environment, terminal}
	records, problems := environment.Ledger.List()
	if request.Only != "" || request.Unasked {
		problems = nil // the records that cannot be read are not ours to report
	}
	due := map[string]Swept{} // by Ref.ID
	for _, record := range records {
		if reason := s.whyDue(ctx, record); reason != "" {
			due[record.Ref.ID] = Swept{Name: record.Ref.Name, Deployment: record.Ref.Deployment, Reason: reason}
		}
	}
	found, err := s.findExpired(ctx, records)
	problems = errors.Join(problems, err)
	for _, ref := range found {
		due[ref.ID] = Swept{Name: ref.Name, Deployment: ref.Deployment, Reason: "its expiry label is " + ref.Expires.Format(time.RFC3339)}
	}

	if !request.DryRun {
		tried, err := s.recoverRuns(ctx)
		if problems = errors.Join(problems, err); len(due) > 0 || !request.Unasked {
			problems = errors.Join(problems, s.removeDue(ctx, found, tried))
		}
		remaining, _ := environment.Ledger.List()
		for id, swept := range due {
			swept.Removed = !slices.ContainsFunc(remaining, func(r ledger.Record) bool { return r.Ref.ID == id })
			if i := slices.IndexFunc(found, func(r deployers.Ref) bool { return r.ID == id }); i >= 0 && found[i].StateDir == "" {
				swept.Removed = false // it never reached the ledger
			}
			if due[id] = swept; !swept.Removed {
				problems = events.Classify(events.Leaked, errors.Join(problems, fmt.Errorf("cluster %s remains", swept.Name)))
			}
		}
	}
	return slices.SortedFunc(maps.Values(due), func(a, b Swept) int { return strings.Compare(a.Name, b.Name) }), problems
}

// sweepBeside removes, while a run does its own work, what earlier ones left. Nothing of that fails the run.
func sweepBeside(ctx context.Context, r *run) (await func()) {
	if inMatrix(r.job) {
		return func() {}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		records, _ := r.environment.Ledger.List()
		for _, record := range records {
			if name := record.Ref.Name; r.environment.State(ctx, record) == cluster.Leaked && !slices.Contains(r.job.Clusters.Names, name) {
				r.runner.Noticef("an earlier run could not remove cluster %s; try again with: kubetest sweep", name)
			}
		}
		swept, _ := Sweep(context.WithoutCancel(ctx), r.environment, SweepRequest{Unasked: true}, runner.Unattended(r.terminal.Redactor))
		for _, c := range swept {
			if c.Removed {
				r.runner.Noticef("removed cluster %s (%s), since %s", c.Name, c.Deployment, c.Reason)
			} else {
				r.runner.Noticef("cluster %s (%s) is still there although %s; see why with: kubetest sweep", c.Name, c.Deployment, c.Reason)
			}
		}
	}()
	return func() { <-done }
}

// whyDue says why a cluster is to be removed, or "" if it is not.
func (s sweep) whyDue(ctx context.Context, record ledger.Record) string {
	if s.Only != "" && s.Only != record.Ref.Name {
		return ""
	}
	state := s.environment.State(ctx, record)
	switch home := s.environment.Ledger; {
	case state != cluster.Leaked && state != cluster.Expired && state != cluster.Abandoned:
		return ""
	case record.Holder == nil && home.InUse(record.Ref.Name): // a test shares it
		return ""
	case s.Unasked && (state == cluster.Leaked || record.Holder != nil && home.Recovering(record.Holder.Run)):
		return ""
	case state == cluster.Leaked:
		return "an earlier Down failed"
	case state == cluster.Expired:
		return "it expired at " + record.Expires.Format(time.RFC3339)
	default:
		return "its run died"
	}
}

// findExpired searches a cloud for expired clusters that the ledger does not know.
func (s sweep) findExpired(ctx context.Context, known []ledger.Record) ([]deployers.Ref, error) {
	if s.Cloud == nil {
		return nil, nil
	}
	options := s.Options.WithDefaults(s.Cloud.Options)
	account := deployers.Ref{Deployment: s.Cloud.Name, Options: options}
	finder, ok := deployers.As[deployers.Finder](s.Cloud.New(s.environment.SilentHost()), account)
	if !ok {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, findTime)
	defer cancel()
	refs, err := finder.Find(ctx, options)
	return slices.DeleteFunc(refs, func(ref deployers.Ref) bool {
		return ref.Expires.IsZero() || ref.Expires.After(time.Now()) ||
			slices.ContainsFunc(known, func(r ledger.Record) bool { return r.Ref.ID == ref.ID })
	}), err
}

// recoverRuns finishes the dead runs, and returns the IDs of their clusters.
func (s sweep) recoverRuns(ctx context.Context) (tried []string, problems error) {
	if s.Only != "" {
		return nil, nil
	}
	home := s.environment.Ledger
	ids, problems := home.Runs()
	for _, id := range ids {
		if s.Unasked && (home.Alive(ctx, id) || home.Recovering(id)) {
			continue
		}
		clusters, err := recoverRun(ctx, s.environment, id, s.terminal)
		problems = errors.Join(problems, err)
		for _, c := range clusters {
			tried = append(tried, c.Ref().ID)
		}
	}
	return tried, problems
}

// removeDue removes the rest in a run of its own. It gives each of found that it takes on a StateDir.
func (s sweep) removeDue(ctx context.Context, found []deployers.Ref, tried []string) (problems error) {
	home := s.environment.Ledger
	journal, err := enterLedger(ctx, s.environment, true)
	if err != nil {
		return err
	}
	r := removalRun(s.environment, job.Timeouts{}, s.terminal, journal)
	for i := range found {
		problems = errors.Join(problems, enter(r, &found[i]))
	}
	records, _ := home.List()
	ids, _ := home.Runs()
	for _, record := range records {
		// A holder that left the ledger could not save the record at its end.
		orphaned := record.Holder != nil && !slices.Contains(ids, record.Holder.Run) && s.Only == ""
		if slices.Contains(tried, record.Ref.ID) || !orphaned && (record.Holder != nil || s.whyDue(ctx, record) == "") {
			continue
		}
		c, err := takeOver(ctx, r, record.Ref.Name)
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, ledger.ErrBusy) {
				problems = errors.Join(problems, err)
			}
			continue
		}
		// It is only now that nobody else can change the record.
		if locked := c.Record(); locked.Expired(time.Now()) {
			locked.Holder = &ledger.Holder{Run: journal.ID, Fate: ledger.Remove}
		} else if locked.Holder != nil && orphaned && locked.Holder.Run == record.Holder.Run {
			locked.Holder.Run = journal.ID
		}
	}
	tearDown(ctx, r, r.plan())
	return errors.Join(problems, journal.End())
}

// enter puts a cluster that was found by its labels into the ledger, where a failed Down is remembered.
func enter(r *run, found *deployers.Ref) error {
	ref := *found
	if err := ledger.CheckName(ref.Name); err != nil {
		return err
	}
	ref.StateDir = r.environment.Ledger.StateDir(ref.Name)
	entry, err := r.journal.Create(ledger.Record{Ref: ref, Created: time.Now(), Phase: ledger.Removing, Expires: ref.Expires})
	if err != nil {
		return err
	}
	entry.Close()
	*found = ref
	return nil
}
