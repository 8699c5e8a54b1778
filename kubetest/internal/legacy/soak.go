package legacy

import (
	"context"
	"fmt"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
)

// Soaks decides whether a soak run needs a new cluster, and says why.
func (f *Flags) Soaks(ctx context.Context, environment cluster.Environment, j job.Job, dryRun bool) (up bool, notice string) {
	if dryRun {
		return false, fmt.Sprintf("--soak adds --up if the cluster is absent or older than %v", f.soakAge)
	}
	switch created, err := created(ctx, environment, j); {
	case err != nil:
		return false, fmt.Sprintf("the age of the cluster is unknown, so --soak keeps it: %v", err)
	case created.IsZero():
		return true, "there is no cluster to soak, so one is created"
	case time.Since(created) > f.soakAge:
		return true, fmt.Sprintf("the cluster is older than %v, so it is replaced", f.soakAge)
	default:
		return false, "soaking the cluster of " + created.Format(time.DateTime)
	}
}

// created returns when the job's cluster was made, or zero if there is none.
func created(ctx context.Context, environment cluster.Environment, j job.Job) (time.Time, error) {
	name, deployer := j.Clusters.Names[0], j.Clusters.Deployer
	if j.Clusters.Recorded() {
		record, err := environment.Ledger.Read(name)
		return record.Created, err
	}
	ref := deployers.Ref{Deployment: deployer.Name, Name: name, StateDir: environment.Ledger.StateDir(name), Options: j.Clusters.Options.WithDefaults(deployer.Options)}
	dated, ok := deployers.As[dater](deployer.New(environment.SilentHost()), ref)
	if !ok {
		return time.Time{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, j.Timeouts.Up)
	defer cancel()
	return dated.Created(ctx, ref)
}

// dater is a deployer that can tell when a cluster that kubetest has no record of
// was made, or zero if there is none. Its ref has no ID and no state.
type dater interface {
	Created(ctx context.Context, ref deployers.Ref) (time.Time, error)
}
