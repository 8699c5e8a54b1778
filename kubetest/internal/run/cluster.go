package run

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
)

// cluster is one of the run's clusters. One step at a time works on it.
type cluster struct {
	name     string
	deployer Deployer
	entry    *ledger.Entry // nil until it is in the ledger
	lease    *heartbeat    // nil without a lease

	fate      ending
	usable    bool   // it was up at some time in this run
	version   string // of its API server
	gone      bool   // Down succeeded
	stuck     bool   // a call that changes it never returned
	resources map[string][]string
	exported  []string // variables that scripts have set for later ones
}

// touchable reports whether something may exist that we may call the deployer about.
func (c *cluster) touchable() bool {
	return !c.stuck && c.entry != nil && c.entry.Phase != ledger.Reserved && !c.lease.isLost()
}

func (e *execution) cluster(name string) *cluster {
	for _, c := range e.clusters {
		if c.name == name {
			return c
		}
	}
	return nil
}

// openClusters locks the kept clusters that the run names.
func (e *execution) openClusters(ctx context.Context) error {
	for _, name := range e.Clusters.Names {
		c := &cluster{name: name, deployer: e.Clusters.Deployer, resources: map[string][]string{}}
		e.clusters = append(e.clusters, c)
		if !e.Clusters.Kept {
			continue
		}
		err := e.awaitSettled(ctx, name)
		if err == nil && e.Down {
			c.entry, err = e.journal.Open(ctx, name)
		} else if err == nil {
			c.entry, err = e.journal.Share(ctx, name)
		}
		switch {
		case errors.Is(err, fs.ErrNotExist) && !e.HasTests():
			continue // it went meanwhile, as was asked
		case errors.Is(err, fs.ErrNotExist):
			return events.Classify(events.Usage, fmt.Errorf("cluster %s is gone; create it with --up", name))
		case errors.Is(err, ledger.ErrBusy):
			return events.Classify(events.Usage, fmt.Errorf("%w; wait for that run, or interrupt it", err))
		case err != nil:
			return err
		}
		if !e.Release.Chosen {
			e.binaries.set(c.entry.Release)
		}
		e.hideSecrets(c)
	}
	return nil
}

// awaitSettled waits until no dead run holds the cluster. A signal ends the
// wait and the command, and leaves that run to its guardian or a sweep.
func (e *execution) awaitSettled(ctx context.Context, name string) error {
	if record, err := e.machine.Ledger.Read(name); err != nil || record.Holder == nil {
		return nil
	}
	settled := make(chan error, 1)
	go func() { settled <- e.machine.settle(ctx, name, e.Terminal) }()
	select {
	case err := <-settled:
		return err
	case interrupt := <-e.Interrupts:
		return interrupt
	}
}

// holdClusters records that kept clusters are to go, so that they do even if we die.
func (e *execution) holdClusters() error {
	var errs []error
	for _, c := range e.clusters {
		if c.entry == nil {
			continue
		}
		if e.Down {
			c.entry.Holder = e.holder(ledger.Remove)
			errs = append(errs, c.entry.Save())
		}
		e.startHeartbeat(c)
	}
	return errors.Join(errs...)
}

func (e *execution) holder(fate ledger.Fate) *ledger.Holder {
	return &ledger.Holder{Run: e.journal.ID, Fate: fate, TTL: e.Clusters.TTL}
}

// hideSecrets teaches the redactor the cluster's credentials, and the options that another command may have given it.
func (e *execution) hideSecrets(c *cluster) {
	for key, value := range c.entry.Ref.Options {
		e.Redactor.AddNamed(key, value)
	}
	paths := []string{c.entry.Ref.Kubeconfig()}
	if federation := c.entry.Cluster.Federation; federation != nil {
		paths = append(paths, federation.Hub.Kubeconfig)
		for _, member := range federation.Members {
			paths = append(paths, member.Kubeconfig)
		}
	}
	for _, path := range paths {
		_ = e.Redactor.AddKubeconfig(path) // a missing or broken file is reported where it is needed
	}
}

func clusterEvent(c *cluster) *events.Cluster {
	event := &events.Cluster{Name: c.name, Deployment: c.entry.Ref.Deployment}
	for _, feature := range c.entry.Cluster.Features {
		if feature.Simulated != "" {
			event.Simulated = append(event.Simulated, feature.Name+": "+feature.Simulated)
		}
	}
	return event
}

func removeCommand(name string) string { return "kubetest --down --cluster=" + name }

func (e *execution) closeClusters() {
	for _, c := range e.clusters {
		if c.entry != nil {
			c.entry.Close()
		}
	}
}
