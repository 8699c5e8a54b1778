package resolve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

// keptClusters returns the records of names, which derive from name; or, without a name, the only ones that the project keeps.
func (r *resolver) keptClusters(ctx context.Context, name string, names []string, toUse bool, problems *usage.Problems) []ledger.Record {
	if name == "" {
		records, err := r.onlyClusters(ctx, len(names), toUse)
		problems.Add(err)
		return records
	}
	var records []ledger.Record
	var missing []string
	for _, name := range names {
		switch record, err := r.environment.Ledger.Read(name); {
		case errors.Is(err, fs.ErrNotExist):
			missing = append(missing, name)
		case err != nil:
			problems.Add(err)
		case r.Deployment.Typed() && r.Deployment.Value != record.Ref.Deployment:
			problems.Addf("cluster %s was made by %s, not %s; drop --deployment", name, record.Ref.Deployment, r.Deployment.Value)
		default:
			records = append(records, record)
			if toUse {
				problems.Add(checkUsable(ctx, r.environment, record))
			}
		}
	}
	if toUse && len(records) > 0 && len(missing) > 0 {
		problems.Addf(`there is no cluster named %s; see "kubetest clusters"`, strings.Join(missing, ", "))
	}
	return records
}

// onlyClusters returns the count clusters that the project keeps, if there is no doubt which are meant.
func (r *resolver) onlyClusters(ctx context.Context, count int, toUse bool) ([]ledger.Record, error) {
	records, unreadable := projectClusters(ctx, r.environment, toUse)
	deployment, variant := r.Deployment.Value, r.Variant.Value
	made := slices.DeleteFunc(slices.Clone(records), func(one ledger.Record) bool {
		return deployment != "" && one.Ref.Deployment != deployment
	})
	single := func(one ledger.Record) bool { return one.Variant == "" }
	deployer, _ := r.deployer()
	// Only a typed deployment says which cluster is meant. The file's says what a new one would be.
	if r.Deployment.Typed() || len(made) > 0 && slices.ContainsFunc(records, single) || toUse && deployer.FindsCluster {
		records = made
	}
	if variant != "" {
		records = slices.DeleteFunc(records, func(one ledger.Record) bool { return one.Variant != variant })
	}
	if err := exactly(records, count); err != nil && (toUse || slices.ContainsFunc(records, single)) {
		return nil, errors.Join(unreadable, err)
	}
	return records, unreadable
}

// checkUsable refuses a cluster that was named, and that must not be used all the same.
func checkUsable(ctx context.Context, e cluster.Environment, record ledger.Record) error {
	switch name := record.Ref.Name; {
	case record.Spare != nil:
		return fmt.Errorf("cluster %s is a spare, which stays unused until a run takes it; use --up --spare", name)
	case e.State(ctx, record) == cluster.Expired:
		return fmt.Errorf("cluster %s has expired; make a new one with --up, and give --ttl to keep it longer", name)
	}
	return nil
}

// ambiguity is a ledger that does not hold exactly the clusters that a command could mean.
type ambiguity struct{ names []string }

func (a ambiguity) Error() string {
	return fmt.Sprintf("%d clusters are kept; name one with --cluster:\n%s", len(a.names), strings.Join(a.names, "\n"))
}

func isAmbiguity(err error) bool { return errors.As(err, new(ambiguity)) }

// projectClusters returns the clusters that the project keeps. Spares and those
// of live runs do not count, nor, if usable is set, those that are on their way out.
func projectClusters(ctx context.Context, e cluster.Environment, usable bool) ([]ledger.Record, error) {
	records, err := e.Ledger.List()
	return slices.DeleteFunc(records, func(record ledger.Record) bool {
		state := e.State(ctx, record)
		leaving := state == cluster.Abandoned || state == cluster.Leaked || state == cluster.Expired
		return !ofProject(e, record) || record.Spare != nil || state == cluster.InUse || usable && leaving
	}), err
}

func ofProject(e cluster.Environment, record ledger.Record) bool {
	return record.Project == "" || record.Project == e.Project
}

// exactly refuses records unless there are count of them, of one deployment, or none.
func exactly(records []ledger.Record, count int) error {
	mixed := slices.ContainsFunc(records, func(r ledger.Record) bool { return r.Ref.Deployment != records[0].Ref.Deployment })
	if len(records) == 0 || len(records) == count && !mixed {
		return nil
	}
	var several ambiguity
	for _, record := range records {
		deployedAs := strings.TrimSpace(record.Ref.Deployment + " " + record.Variant)
		several.names = append(several.names, fmt.Sprintf("  %s (%s)", record.Ref.Name, deployedAs))
	}
	return several
}

// otherClusters says, as further lines, how to reach the kept clusters that a command passed over.
func otherClusters(ctx context.Context, e cluster.Environment) (text string) {
	records, _ := e.Ledger.List()
	for _, record := range records {
		switch name, state := record.Ref.Name, e.State(ctx, record); {
		case record.Spare != nil || state == cluster.InUse:
		case state == cluster.Expired && ofProject(e, record):
			text += fmt.Sprintf("\ncluster %s has expired", name)
		case state != cluster.Kept && state != cluster.Broken:
		case ofProject(e, record):
			text += fmt.Sprintf("\ncluster %s (%s) is kept; --cluster=%[1]s reaches it", name, record.Ref.Deployment)
		default:
			text += fmt.Sprintf("\ncluster %s belongs to the project in %s; --cluster=%[1]s reaches it", name, record.Project)
		}
	}
	return text
}

// keptWith returns the name of the cluster that was recorded for a user's kubeconfig, or "".
func (r *resolver) keptWith(kubeconfig string) string {
	records, _ := r.environment.Ledger.List() // those that cannot be read are reported where they matter
	for _, record := range records {
		if record.Holder == nil && record.Ref.Options[cluster.KubeconfigOption] == kubeconfig {
			return record.Ref.Name
		}
	}
	return ""
}

// nearMiss names the clusters that a command which found none probably meant, so that it does not pass for done.
func (r *resolver) nearMiss(ctx context.Context, name string) error {
	records, _ := r.environment.Ledger.List()
	var names []string
	for _, record := range records {
		number, ofSet := strings.CutPrefix(record.Ref.Name, name+"-")
		n, _ := strconv.Atoi(number)
		meant := ofProject(r.environment, record) && (!r.Deployment.Typed() || r.Deployment.Value == record.Ref.Deployment)
		live := name == "" && meant && r.environment.State(ctx, record) == cluster.InUse
		if live || ofSet && n >= 1 && n <= mostClusters {
			names = append(names, record.Ref.Name)
		}
	}
	switch list := strings.Join(names, ", "); {
	case len(names) == 0:
		return nil
	case name == "":
		return fmt.Errorf("no cluster is kept, and %s belongs to a live run; wait for that run, or interrupt it", list)
	default:
		return fmt.Errorf("there is no cluster named %s, but there is %s; add --clusters=%d, or name one", name, list, len(names))
	}
}

// OneCluster returns the named cluster, or else the only one that the project keeps.
func OneCluster(ctx context.Context, e cluster.Environment, name string) (ledger.Record, error) {
	if name == "" {
		records, err := projectClusters(ctx, e, true)
		if err = cmp.Or(err, exactly(records, 1)); err != nil {
			return ledger.Record{}, err
		}
		if len(records) == 0 {
			return ledger.Record{}, errors.New(`no cluster is kept for this project; create one with "kubetest --up"` +
				otherClusters(ctx, e))
		}
		return records[0], nil
	}
	if err := ledger.CheckName(name); err != nil {
		return ledger.Record{}, err
	}
	record, err := e.Ledger.Read(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf(`there is no cluster named %s; see "kubetest clusters"`, name)
	}
	return record, cmp.Or(err, checkUsable(ctx, e, record))
}
