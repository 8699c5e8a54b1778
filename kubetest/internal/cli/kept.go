package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/run"
)

// keptClusters returns the records that --cluster names or, without it, the only ones kept.
func keptClusters(ctx context.Context, m run.Machine, f *runFlags, names []string, forTests bool, p *problems) []ledger.Record {
	if f.cluster == "" {
		records, err := onlyClusters(ctx, m, f.deployment, len(names), forTests)
		p.add(err)
		return records
	}
	var records []ledger.Record
	var missing []string
	for _, name := range names {
		switch record, err := m.Ledger.Read(name); {
		case errors.Is(err, fs.ErrNotExist):
			missing = append(missing, name)
		case err != nil:
			p.add(err)
		case f.deployment != "" && f.deployment != record.Ref.Deployment:
			p.addf("cluster %s was made by %s, not %s; drop --deployment", name, record.Ref.Deployment, f.deployment)
		default:
			records = append(records, record)
		}
	}
	if forTests && len(records) > 0 && len(missing) > 0 {
		p.addf("there is no cluster named %s; see \"kubetest clusters\"", strings.Join(missing, ", "))
	}
	return records
}

// ambiguity is a ledger that does not hold exactly the clusters that a command could mean.
type ambiguity struct{ names []string }

func (a ambiguity) Error() string {
	return fmt.Sprintf("%d clusters are kept; name one with --cluster:\n%s", len(a.names), strings.Join(a.names, "\n"))
}

func isAmbiguity(err error) bool { return errors.As(err, new(ambiguity)) }

// onlyClusters returns the kept clusters if there are count of them, of one deployment, or none.
// Those of live runs do not count, nor, if usable is set, those that are on their way out.
func onlyClusters(ctx context.Context, m run.Machine, deployment string, count int, usable bool) ([]ledger.Record, error) {
	records, err := m.Ledger.List()
	if err != nil {
		return nil, err
	}
	records = slices.DeleteFunc(records, func(record ledger.Record) bool {
		state := m.State(ctx, record)
		return deployment != "" && record.Ref.Deployment != deployment || state == run.InUse || usable && (state == run.Abandoned || state == run.Leaked)
	})
	mixed := slices.ContainsFunc(records, func(r ledger.Record) bool { return r.Ref.Deployment != records[0].Ref.Deployment })
	if len(records) == 0 || len(records) == count && !mixed {
		return records, nil
	}
	var several ambiguity
	for _, record := range records {
		several.names = append(several.names, fmt.Sprintf("  %s (%s)", record.Ref.Name, record.Ref.Deployment))
	}
	return nil, several
}

// keptWith returns the name of the cluster that was recorded for a user's kubeconfig, or "".
func keptWith(m run.Machine, kubeconfig string) string {
	records, _ := m.Ledger.List() // those that cannot be read are reported where they matter
	for _, record := range records {
		if record.Holder == nil && record.Ref.Options[run.KubeconfigOption] == kubeconfig {
			return record.Ref.Name
		}
	}
	return ""
}

// nearMiss names the clusters that a command which found none probably meant, so that it does not pass for done.
func nearMiss(ctx context.Context, m run.Machine, f *runFlags) error {
	records, _ := m.Ledger.List()
	var names []string
	for _, record := range records {
		number, ofSet := strings.CutPrefix(record.Ref.Name, f.cluster+"-")
		n, _ := strconv.Atoi(number)
		live := f.cluster == "" && (f.deployment == "" || f.deployment == record.Ref.Deployment) && m.State(ctx, record) == run.InUse
		if live || ofSet && n >= 1 && n <= mostClusters {
			names = append(names, record.Ref.Name)
		}
	}
	switch list := strings.Join(names, ", "); {
	case len(names) == 0:
		return nil
	case f.cluster == "":
		return fmt.Errorf("no cluster is kept, and %s belongs to a live run; wait for that run, or interrupt it", list)
	default:
		return fmt.Errorf("there is no cluster named %s, but there is %s; add --clusters=%d, or name one", f.cluster, list, len(names))
	}
}

func oneCluster(ctx context.Context, m run.Machine, name string) (ledger.Record, error) {
	if name == "" {
		records, err := onlyClusters(ctx, m, "", 1, true)
		if len(records) == 1 {
			return records[0], nil
		}
		if err == nil {
			err = errors.New(`no cluster is kept; create one with "kubetest --up"`)
		}
		return ledger.Record{}, err
	}
	if err := ledger.CheckName(name); err != nil {
		return ledger.Record{}, err
	}
	record, err := m.Ledger.Read(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf(`there is no cluster named %s; see "kubetest clusters"`, name)
	}
	return record, err
}
