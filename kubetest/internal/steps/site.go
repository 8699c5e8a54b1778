package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/variables"
)

// Site is one cluster, with what a job's steps need in order to work on it.
type Site struct {
	Cluster *cluster.Handle
	// Env holds the job's variables.
	Env job.Env
	// Dir is the run directory, or "" if there is none. WorkDir is the run's private scratch space.
	Dir, WorkDir string
	Timeouts     job.Timeouts
	// Kubectl, if set, replaces the search for the cluster's kubectl.
	Kubectl func() string

	// several says that the run has other clusters too.
	several bool
	// imageNames are those of the job.
	imageNames []string
	images     siteImages

	// kept names the set-up steps that the cluster has, and repeats holds what is left of those that it had.
	kept    map[string]bool
	repeats map[string]ledger.Layer

	mu     sync.Mutex
	atEnds []func(context.Context)
}

// AtEnd has do called when the work on the cluster is over, ahead of its teardown or replacement.
func (site *Site) AtEnd(do func(context.Context)) {
	site.mu.Lock()
	defer site.mu.Unlock()
	site.atEnds = append(site.atEnds, do)
}

// End makes the calls of AtEnd, in order and once.
func (site *Site) End(ctx context.Context) {
	site.mu.Lock()
	calls := site.atEnds
	site.atEnds = nil
	site.mu.Unlock()
	for _, call := range calls {
		call(ctx)
	}
}

// logDir is where the cluster's logs go.
func (site *Site) logDir() string {
	if site.several {
		return filepath.Join(site.Dir, "logs", "cluster-"+site.Cluster.Name())
	}
	return filepath.Join(site.Dir, "logs", "cluster")
}

// Variables returns what a command on the cluster gets beside the user's environment, with $(NAME) replaced in their values.
// Those that lead to the cluster come last, so that nothing can lead it elsewhere.
func (site *Site) Variables(kubeconfig string, own []string, images ...string) []string {
	c := site.Cluster
	ours := slices.Concat([]string{"ARTIFACTS=" + site.Dir}, cluster.Variables(c.Ref(), kubeconfig), c.Record().Cluster.Env, c.Exported)
	users := variables.Set(slices.Concat(images, ours)).With(slices.Concat(site.Env, own)...)[len(images)+len(ours):]
	return slices.Concat(images, users, ours)
}

// FindKubectl returns the kubectl of the cluster's version, or "" for the user's own.
// Unless one is needed, it is fetched only if the version is known.
func (site *Site) FindKubectl(ctx context.Context, t runner.Task, needed bool) string {
	if site.Kubectl != nil {
		return site.Kubectl()
	}
	return site.Cluster.Build.Kubectl(ctx, t, needed || len(site.Cluster.BinaryNames()) > 0)
}

// Scripts returns, for --dry-run, what a deployer made of scripts would run. logDir may be "".
func (site *Site) Scripts(logDir string) deployers.Commands {
	return site.Cluster.Scripts(cmp.Or(logDir, site.Dir))
}

// usersFault blames the user's code for a failure, unless the cluster has died under it.
func usersFault(ctx context.Context, c *cluster.Handle, err error) error {
	if err == nil {
		return nil
	}
	if death, died := errors.AsType[cluster.Death](context.Cause(ctx)); died {
		return fmt.Errorf("%w: %v", events.Classify(events.Infrastructure, death), err) //nolint:errorlint // only the death's class counts
	}
	if _, dead := c.Probe(ctx); dead != nil && ctx.Err() == nil {
		return fmt.Errorf("the API server of cluster %s does not answer: %w\n%v", c.Name(), dead, err) //nolint:errorlint // likewise
	}
	return events.Classify(events.ClassOf(err, events.TestFailure), err)
}

// each returns a stage with a step for every site.
func each(sites []*Site, step func(*Site) runner.Runnable) (stage runner.Stage) {
	for _, site := range sites {
		s := step(site)
		s.Cluster = site.Cluster.Name()
		stage = append(stage, s)
	}
	return stage
}
