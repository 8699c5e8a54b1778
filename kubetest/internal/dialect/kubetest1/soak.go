package kubetest1

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/config"
)

// soak adds --up to the patch if a soak run needs a new cluster, and says why. options are those of the old flags.
func (t *translator) soak(ctx context.Context, options config.Pairs, patch *config.Document) {
	d := t.today
	if !t.Soak.Value {
		return
	}
	patch.TTL.Set(0, config.Implied)
	if t.up || len(*t.problems) > 0 || !d.Tests() && !d.Down.Value {
		return
	}
	name := cmp.Or(d.Cluster.Value, cluster.NewName())
	if t.target.Kept != nil {
		name = t.target.Kept.Ref.Name
	}
	var notice string
	t.up, notice = t.needsCluster(ctx, name, slices.Concat(d.Options.Value, options))
	t.notices = append(t.notices, notice)
	if t.up {
		patch.Up.Set(true, config.FromDialect)
		patch.Cluster.Set(name, config.FromDialect)
	}
}

func (t *translator) needsCluster(ctx context.Context, name string, options config.Pairs) (up bool, notice string) {
	age := t.SoakAge.Value
	if t.today.DryRun.Value {
		return false, fmt.Sprintf("--soak adds --up if the cluster is absent or older than %v", age)
	}
	switch created, err := t.created(ctx, name, options); {
	case err != nil:
		return false, fmt.Sprintf("the age of the cluster is unknown, so --soak keeps it: %v", err)
	case created.IsZero():
		return true, "there is no cluster to soak, so one is created"
	case time.Since(created) > age:
		return true, fmt.Sprintf("the cluster is older than %v, so it is replaced", age)
	default:
		return false, "soaking the cluster of " + created.Format(time.DateTime)
	}
}

// created returns when the job's cluster was made, or zero if there is none.
func (t *translator) created(ctx context.Context, name string, pairs config.Pairs) (time.Time, error) {
	if t.target.Kept != nil {
		return t.target.Kept.Created, nil
	}
	deployer, environment, options := t.target.Deployer, t.target.Environment, deployers.Options{}
	for _, pair := range pairs {
		options[pair.Key] = pair.Value
	}
	ref := deployers.Ref{
		Deployment: deployer.Name, Name: name, StateDir: environment.Ledger.StateDir(name), Options: options.WithDefaults(deployer.Options),
	}
	dated, ok := deployers.As[dater](deployer.New(environment.SilentHost()), ref)
	if !ok {
		return time.Time{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(t.today.UpTimeout.Value, t.today.Timeout.Value, time.Hour))
	defer cancel()
	return dated.Created(ctx, ref)
}

// dater is a deployer that can tell when a cluster that kubetest has no record of
// was made, or zero if there is none. Its ref has no ID and no state.
type dater interface {
	Created(ctx context.Context, ref deployers.Ref) (time.Time, error)
}
