package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

func (c *Handle) newRef(name, id string, now time.Time) deployers.Ref {
	return deployers.Ref{
		Deployment: c.Deployer.Name, Name: name, ID: id, StateDir: c.manager.Environment.Ledger.StateDir(name),
		Expires: after(now, c.Policy.Life).UTC().Truncate(time.Second), Options: c.Options.WithDefaults(c.Deployer.Options),
	}
}

// after adds a span of which 0 is for ever. Never is the zero time.
func after(now time.Time, span time.Duration) time.Time {
	if span == 0 {
		return time.Time{}
	}
	return now.Add(span)
}

// reserve enters the cluster in the ledger, unless it is there.
func (c *Handle) reserve() error {
	if c.entry != nil {
		return nil
	}
	now := time.Now()
	entry, err := c.manager.Journal.Create(ledger.Record{
		Ref: c.newRef(c.name, ledger.NewID(), now), Plugin: c.Deployer.Plugin, Project: c.manager.Environment.Project,
		Created: now, Phase: ledger.Reserved, Holder: c.holder(c.Policy.Fate),
		SetUp: c.SetUp, Provenance: c.Provenance, Variant: c.Variant, Layered: true,
	})
	if errors.Is(err, ledger.ErrTaken) {
		return usage("%w; choose another, or remove that cluster with: %s", err, RemoveCommand(c.name))
	}
	c.entry = entry
	return err
}

// Prepare takes the name and the lease, and checks that Up can work.
func (c *Handle) Prepare(ctx context.Context, t runner.Task) error {
	if err := c.reserve(); err != nil {
		return err
	}
	if err := c.acquireLease(ctx, t); err != nil {
		return err
	}
	preflighter, ok := As[deployers.Preflighter](c, t.Host)
	if !ok {
		return nil
	}
	want, err := c.spec(ctx, t, c.Build, nil)
	if err != nil {
		return err
	}
	return judge(preflighter.Preflight(ctx, c.entry.Ref, want), t.Log)
}

// judge returns the checks that failed, and warns of the other findings.
func judge(checks []deployers.Check, log *slog.Logger) error {
	var failures []error
	class := events.Infrastructure
	for _, check := range checks {
		finding := fmt.Errorf("%s: %s; %s", check.Name, check.Detail, check.Remedy)
		if check.Misused {
			class = events.Usage
		}
		if check.Failed || check.Misused {
			failures = append(failures, finding)
		} else if check.Remedy != "" {
			log.Warn(finding.Error())
		}
	}
	return events.Classify(class, errors.Join(failures...))
}

// Up creates the cluster, unless a spare has taken its place.
func (c *Handle) Up(ctx context.Context, t runner.Task, implied []deployers.Addon) error {
	c.created = true
	if c.Record().Phase == ledger.Up {
		return c.connect(ctx, t)
	}
	return c.bringUp(ctx, t, c.Deployer.New(t.Host).Up, c.standaloneAddons(implied))
}

// Attach reaches a cluster that kubetest did not create.
func (c *Handle) Attach(ctx context.Context, t runner.Task) error {
	attacher, ok := As[deployers.Attacher](c, t.Host)
	if !ok {
		return fmt.Errorf("the %s deployer can only test a cluster that it created; add --up", c.Deployer.Name)
	}
	return c.bringUp(ctx, t, attacher.Attach, nil)
}

// creation is a deployer's Up or Attach.
type creation func(context.Context, deployers.Ref, deployers.Spec) (deployers.Cluster, error)

func (c *Handle) bringUp(ctx context.Context, t runner.Task, create creation, beside []deployers.Addon) error {
	defer c.change()()
	if err := c.reserve(); err != nil {
		return err
	}
	want, err := c.spec(ctx, t, c.Build, c.BinaryNames())
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if c.entry.Release, err = c.Build.Resolve(ctx, t); err != nil {
		return err
	}
	c.entry.Phase, c.entry.Spec, c.entry.OptionFiles = ledger.Creating, want, c.optionFiles()
	c.noteAddons(beside)
	if err := c.entry.SaveDurably(); err != nil {
		c.entry.Phase = ledger.Reserved
		return fmt.Errorf("record the cluster before creating it: %w", err)
	}

	installCtx, stopInstalling := context.WithCancel(ctx)
	defer stopInstalling()
	finishAddons := c.startAddons(installCtx, t, beside)
	if c.entry.Cluster, err = create(ctx, c.entry.Ref, want); err != nil {
		stopInstalling()
	}
	err = cmp.Or(err, finishAddons())
	c.hideSecrets()
	kubeconfig := c.entry.Ref.Kubeconfig()
	if info, absent := os.Stat(kubeconfig); err == nil && c.entry.Cluster.NoAPI && (absent != nil || info.Size() == 0) {
		err = os.WriteFile(kubeconfig, []byte(NowhereKubeconfig), 0o600)
	}
	if err == nil {
		_ = os.Chmod(kubeconfig, 0o600) // connect reports a missing file
		err = c.connect(ctx, t)
	}
	if err != nil {
		return err
	}
	c.entry.Phase = ledger.Up
	return c.entry.Save()
}
