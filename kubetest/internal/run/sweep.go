package run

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
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
)

// findTime bounds the search of a cloud for expired clusters.
const findTime = 10 * time.Minute

// SweepRequest says what to sweep besides the ledger.
type SweepRequest struct {
	DryRun bool
	// Cloud, if set, is also searched for expired clusters by their labels.
	Cloud   *Deployer
	Options deployers.Options
}

// Swept is a cluster that a sweep found to be due.
type Swept struct {
	Name       string `json:"name"`
	Deployment string `json:"deployment"`
	Reason     string `json:"reason"`
	Removed    bool   `json:"removed"`
}

// Sweep removes what dead runs left and what has expired. Its error is
// events.Leaked if something that is due remains.
func Sweep(ctx context.Context, m Machine, request SweepRequest, terminal Terminal) ([]Swept, error) {
	records, problems := m.Ledger.List()
	due := map[string]Swept{} // by Ref.ID
	for _, record := range records {
		if reason := m.whyDue(ctx, record); reason != "" {
			due[record.Ref.ID] = Swept{Name: record.Ref.Name, Deployment: record.Ref.Deployment, Reason: reason}
		}
	}
	found, err := m.findExpired(ctx, request, records)
	problems = errors.Join(problems, err)
	for _, ref := range found {
		due[ref.ID] = Swept{Name: ref.Name, Deployment: ref.Deployment, Reason: "its expiry label is " + ref.Expires.Format(time.RFC3339)}
	}

	if !request.DryRun {
		problems = errors.Join(problems, m.sweep(ctx, found, terminal))
		remaining, _ := m.Ledger.List()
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

// whyDue says why a cluster is to be removed, or "" if it is not.
func (m Machine) whyDue(ctx context.Context, record ledger.Record) string {
	if record.Holder == nil && m.Ledger.InUse(record.Ref.Name) {
		return "" // a test shares it
	}
	switch m.State(ctx, record) {
	case Leaked:
		return "an earlier Down failed"
	case Expired:
		return "it expired at " + record.Expires.Format(time.RFC3339)
	case Abandoned:
		return "its run died"
	default:
		return ""
	}
}

// findExpired searches a cloud for expired clusters that the ledger does not know.
func (m Machine) findExpired(ctx context.Context, request SweepRequest, known []ledger.Record) ([]deployers.Ref, error) {
	if request.Cloud == nil {
		return nil, nil
	}
	finder, ok := request.Cloud.New(m.SilentHost()).(deployers.Finder)
	if !ok {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, findTime)
	defer cancel()
	refs, err := finder.Find(ctx, request.Options.WithDefaults(request.Cloud.Options))
	return slices.DeleteFunc(refs, func(ref deployers.Ref) bool {
		return ref.Expires.IsZero() || ref.Expires.After(time.Now()) ||
			slices.ContainsFunc(known, func(r ledger.Record) bool { return r.Ref.ID == ref.ID })
	}), err
}

// sweep finishes the dead runs, then removes the rest that is due in a run of its own.
// It gives each of found that it takes on a StateDir.
func (m Machine) sweep(ctx context.Context, found []deployers.Ref, terminal Terminal) error {
	ids, problems := m.Ledger.Runs()
	var tried []string
	for _, id := range ids {
		clusters, err := m.recoverRun(ctx, id, terminal)
		problems = errors.Join(problems, err)
		for _, c := range clusters {
			tried = append(tried, c.entry.Ref.ID)
		}
	}

	journal, err := m.begin(ctx, true)
	if err != nil {
		return errors.Join(problems, err)
	}
	e := newExecution(m, Config{Down: true, Budgets: Budgets{Grace: teardownGrace}.Complete(0)}, terminal, journal)
	for i := range found {
		problems = errors.Join(problems, e.enter(&found[i]))
	}
	records, _ := m.Ledger.List()
	ids, _ = m.Ledger.Runs()
	for _, record := range records {
		// A holder that left the ledger could not save the record at its end.
		held := record.Holder != nil && slices.Contains(ids, record.Holder.Run)
		if held || slices.Contains(tried, record.Ref.ID) || record.Holder == nil && m.whyDue(ctx, record) == "" {
			continue
		}
		if err := e.takeOver(ctx, record.Ref.Name); err != nil {
			if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, ledger.ErrBusy) {
				problems = errors.Join(problems, err)
			}
			continue
		}
		// It is only now that nobody else can change the record.
		if entry := e.cluster(record.Ref.Name).entry; entry.Expired(time.Now()) {
			entry.Holder = e.holder(ledger.Remove)
		} else if entry.Holder != nil && record.Holder != nil && entry.Holder.Run == record.Holder.Run {
			entry.Holder.Run = journal.ID
		}
	}
	e.teardown(ctx, teardownStages(e.Config))
	return errors.Join(problems, journal.End())
}

// enter puts a cluster that was found by its labels into the ledger, where a failed Down is remembered.
func (e *execution) enter(found *deployers.Ref) error {
	ref := *found
	if err := ledger.CheckName(ref.Name); err != nil {
		return err
	}
	ref.StateDir = e.machine.Ledger.StateDir(ref.Name)
	entry, err := e.journal.Create(ledger.Record{Ref: ref, Created: time.Now(), Phase: ledger.Removing, Expires: ref.Expires})
	if err != nil {
		return err
	}
	entry.Close()
	*found = ref
	return nil
}
