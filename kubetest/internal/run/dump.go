package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/kubeapi"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
)

const (
	objectsLimit = 256 << 20 // bytes for each kind of object
	objectsTime  = time.Minute
)

// wantsDump reports whether the cluster's logs belong in this run's directory.
func (e *execution) wantsDump(c *cluster) bool {
	switch {
	case closed(e.hurry) || e.book.Path() == "" || c.entry.Phase == ledger.Removing:
		return false
	case c.entry.Phase == ledger.Creating:
		return true
	default:
		return !e.SkipDump && (e.HasTests() && c.usable || e.Clusters.Replace || e.failed.Load() || c.fate == removed)
	}
}

// logDir is where a cluster's logs go in a run directory.
func (c Config) logDir(runDir, cluster string) string {
	switch {
	case c.Clusters.Replace:
		return runDir
	case len(c.Clusters.Names) > 1:
		return filepath.Join(runDir, "logs", "cluster-"+cluster)
	default:
		return filepath.Join(runDir, "logs", "cluster")
	}
}

// dumpLogs collects, side by side, the API's objects and the logs of the deployer and the add-ons.
func (e *execution) dumpLogs(ctx context.Context, t task) error {
	record := t.cluster.entry.Record
	dir := cmp.Or(t.Subject, e.logDir(e.book.Path(), t.cluster.name))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() { cancel(e.awaitHaste(ctx)) }()

	collectors := parts[deployers.LogCollector](e, t)
	var wg sync.WaitGroup
	errs := make([]error, len(collectors)+1)
	for i, collector := range collectors {
		wg.Go(func() { errs[i] = collector.CollectLogs(ctx, record.Ref, dir) })
	}
	if record.Phase == ledger.Up && !record.Cluster.NoAPI {
		errs[len(collectors)] = dumpObjects(ctx, record.Ref.Kubeconfig(), dir)
	}
	wg.Wait()
	return errors.Join(errs...)
}

// awaitHaste returns why a dump must make way for Down, or nil once ctx ends.
func (e *execution) awaitHaste(ctx context.Context) error {
	var overdue <-chan time.Time
	for stopping := e.stopping; ; stopping = nil {
		select {
		case <-ctx.Done():
			return nil
		case <-e.hurry:
			return events.Classify(events.Interrupted, errors.New("cut short by a second signal"))
		case <-overdue:
			return events.Classify(events.Interrupted, errors.New("cut short, so that teardown ends before Prow kills the job"))
		case <-stopping:
			if limit := e.Budgets.DumpAfterSignal; limit > 0 {
				overdue = time.After(limit)
			}
		}
	}
}

// dumpObjects saves nodes, pods and events. What the API server does not give
// is listed, and is no failure: its logs are wanted most when it is dead.
func dumpObjects(ctx context.Context, kubeconfig, dir string) error {
	ctx, cancel := context.WithTimeout(ctx, objectsTime)
	defer cancel()
	client, connectErr := kubeapi.New(kubeconfig)
	var gaps strings.Builder
	for _, kind := range []string{"nodes", "pods", "events"} {
		err := connectErr
		if err == nil {
			var file *os.File
			if file, err = os.Create(filepath.Join(dir, kind+".yaml")); err != nil {
				return err
			}
			err = errors.Join(client.Get(ctx, "/api/v1/"+kind, "application/yaml", objectsLimit, file), file.Close())
		}
		if err != nil {
			fmt.Fprintf(&gaps, "%s: %v\n", kind, err)
		}
	}
	if gaps.Len() == 0 {
		return nil
	}
	return os.WriteFile(filepath.Join(dir, "missing-objects.txt"), []byte(gaps.String()), 0o644)
}
