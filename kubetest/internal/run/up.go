package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	// longestRun stands for the length of a run without --timeout, in a cluster's expiry label.
	longestRun = 24 * time.Hour
	forever    = 100 * 365 * 24 * time.Hour
)

// emptyKubeconfig leads nowhere. With no content at all, clients would try localhost:8080.
const emptyKubeconfig = "apiVersion: v1\nkind: Config\nclusters: []\ncontexts: []\nusers: []\n"

// newRef returns the Ref of a cluster that is about to be created.
func (c Config) newRef(m Machine, name, id string, now time.Time) deployers.Ref {
	var life time.Duration
	if c.HasTests() || c.Down {
		life = cmp.Or(c.Budgets.Timeout, longestRun) + c.Budgets.Dump + c.Budgets.Down
	}
	if !c.Down || c.Clusters.KeepOnFailure {
		life += cmp.Or(c.Clusters.TTL, forever)
	}
	return deployers.Ref{
		Deployment: c.Clusters.Deployer.Name, Name: name, ID: id,
		StateDir: m.Ledger.StateDir(name), Expires: now.Add(life).UTC().Truncate(time.Second),
		Options: c.Clusters.Options.WithDefaults(c.Clusters.Deployer.Options),
	}
}

// reserve enters the cluster in the ledger, unless it is there.
func (e *execution) reserve(ctx context.Context, c *cluster) error {
	if c.entry != nil {
		return nil
	}
	if err := e.machine.settle(ctx, c.name, e.Terminal); err != nil {
		return err
	}
	fate := ledger.Keep
	if e.Down {
		fate = ledger.Remove
	} else if !e.Up {
		fate = ledger.Forget
	}
	now := time.Now()
	entry, err := e.journal.Create(ledger.Record{
		Ref: e.newRef(e.machine, c.name, ledger.NewID(), now), Plugin: c.deployer.Plugin,
		Created: now, Phase: ledger.Reserved, Holder: e.holder(fate),
	})
	if errors.Is(err, ledger.ErrTaken) {
		return events.Classify(events.Usage, fmt.Errorf("%w; choose another, or remove that cluster with: %s", err, removeCommand(c.name)))
	}
	c.entry = entry
	return err
}

// prepare takes the name and the lease, and checks that Up can work.
func (e *execution) prepare(ctx context.Context, t task) error {
	if err := e.reserve(ctx, t.cluster); err != nil {
		return err
	}
	if err := e.acquireLease(ctx, t); err != nil {
		return err
	}
	preflighter, ok := t.deployer().(deployers.Preflighter)
	if !ok {
		return nil
	}
	want, err := e.spec(ctx, t, nil)
	if err != nil {
		return err
	}
	var failures []error
	class := events.Infrastructure
	for _, check := range preflighter.Preflight(ctx, t.cluster.entry.Ref, want) {
		finding := fmt.Errorf("%s: %s; %s", check.Name, check.Detail, check.Remedy)
		if check.Misused {
			class = events.Usage
		}
		if check.Failed || check.Misused {
			failures = append(failures, finding)
		} else if check.Remedy != "" {
			t.host.Log.Warn(finding.Error())
		}
	}
	return events.Classify(class, errors.Join(failures...))
}

// removePrevious removes an earlier cluster of the name. One that is in the
// ledger is removed as its record says, and keeps that record until it is gone.
func (e *execution) removePrevious(ctx context.Context, t task) error {
	if !e.Clusters.Predecessor {
		return t.deployer().Down(ctx, t.cluster.entry.Ref)
	}
	if err := e.machine.settle(ctx, t.Cluster, e.Terminal); err != nil {
		return err
	}
	previous, err := e.journal.Open(ctx, t.Cluster)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer previous.Close()
	ref := previous.Ref
	ref.Options = withOption(ref.Options, TreeOption, e.Tree.Dir) // its own may be gone
	if err := t.deployer().Down(ctx, ref); err != nil {
		return err
	}
	if err := proc.Reap(ctx, ref.ID); err != nil {
		return err
	}
	return previous.Delete()
}

func (e *execution) up(ctx context.Context, t task) error {
	return e.bringUp(ctx, t, t.deployer().Up)
}

func (e *execution) attach(ctx context.Context, t task) error {
	attacher, ok := t.deployer().(deployers.Attacher)
	if !ok {
		return fmt.Errorf("the %s deployer can only test a cluster that it created; add --up", t.cluster.deployer.Name)
	}
	return e.bringUp(ctx, t, attacher.Attach)
}

func (e *execution) bringUp(ctx context.Context, t task, create func(context.Context, deployers.Ref, deployers.Spec) (deployers.Cluster, error)) error {
	c := t.cluster
	if err := e.reserve(ctx, c); err != nil {
		return err
	}
	want, err := e.spec(ctx, t, binariesOf(t.deployer(), c.entry.Ref))
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if c.entry.Release, err = e.resolve(ctx, t); err != nil {
		return err
	}
	c.entry.Phase, c.entry.Spec = ledger.Creating, want
	if err := c.entry.SaveDurably(); err != nil {
		c.entry.Phase = ledger.Reserved
		return fmt.Errorf("record the cluster before creating it: %w", err)
	}

	c.entry.Cluster, err = create(ctx, c.entry.Ref, want)
	e.hideSecrets(c)
	// A tree's scripts check the API themselves, and their kubeconfig stays.
	if _, absent := os.Stat(c.entry.Ref.Kubeconfig()); err == nil && c.entry.Cluster.NoAPI && (e.Tree.Dir == "" || absent != nil) {
		err = os.WriteFile(c.entry.Ref.Kubeconfig(), []byte(emptyKubeconfig), 0o600)
	}
	if err == nil {
		_ = os.Chmod(c.entry.Ref.Kubeconfig(), 0o600) // connect reports a missing file
		err = e.connect(ctx, c)
	}
	if err != nil {
		return err
	}
	c.entry.Phase = ledger.Up
	return c.entry.Save()
}
