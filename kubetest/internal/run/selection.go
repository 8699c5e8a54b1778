package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// plannedSuite is the suite once it has been listed.
type plannedSuite struct {
	prepared  *tester.Suite
	plan      *tester.SuitePlan
	announced bool
}

func (s plannedSuite) hasLabel(label string) bool {
	return s.plan != nil && slices.ContainsFunc(s.plan.Specs, func(spec events.Test) bool { return slices.Contains(spec.Labels, label) })
}

// selectSpecs plans the suite, and stops the run before it pays for a cluster if there is nothing to run.
func (e *execution) selectSpecs(ctx context.Context, t task) error {
	if err := e.planSuite(ctx, t); err != nil {
		return err
	}
	if !e.Suite.Source.Kubernetes {
		e.announcePlan()
	}
	if shard := e.suite.plan.Shard; len(e.suite.plan.Specs) == 0 && shard != nil {
		return events.Classify(events.TestFailure, fmt.Errorf("%w: shard %d/%d is empty, since the %d selected specs do not divide that far; use fewer shards", tester.ErrNoneRan, shard.Index, shard.Count, shard.Total))
	}
	return nil
}

// planSuite compiles or fetches the suite, and lists what will run.
func (e *execution) planSuite(ctx context.Context, t task) error {
	if e.Suite.Nothing != "" {
		return events.Classify(events.TestFailure, errors.New(e.Suite.Nothing))
	}
	source := e.Suite.Source
	if source.Kubernetes {
		if _, err := e.followServer(ctx, t); err != nil {
			return err
		}
		want, err := e.spec(ctx, t, []string{"e2e.test", "ginkgo"})
		if err != nil {
			return err
		}
		source.Binary, source.Ginkgo = want.Binaries["e2e.test"], want.Binaries["ginkgo"]
		e.metadata("tester-version", want.Version)
	}
	// The directory's name can be foreseen, so it must be new to be private.
	_ = os.RemoveAll(e.journal.Sockets)
	if err := os.Mkdir(e.journal.Sockets, 0o700); err != nil {
		return err
	}
	source.WorkDir, source.Env, source.Output = e.journal.Sockets, t.host.Env, t.host.Output
	prepared, err := tester.Prepare(ctx, source)
	if err != nil {
		return err
	}
	plan, err := prepared.Plan(ctx, e.Suite.Selection, e.Suite.Shard, e.Suite.Timings)
	if err != nil {
		return err
	}
	e.suite.prepared, e.suite.plan = prepared, plan
	return nil
}

// announcePlan records the plan, once it is final.
func (e *execution) announcePlan() {
	if e.suite.plan == nil || e.suite.announced {
		return
	}
	e.suite.announced = true
	owned{e.book, e.Owners}.Emit(events.Event{Plan: &e.suite.plan.Plan})
	for _, notice := range e.suite.plan.Notices {
		e.notice("%s", notice)
	}
}

// followServerVersion plans upstream's suite again if the cluster turned out to be of another version.
func (e *execution) followServerVersion(ctx context.Context, t task) error {
	if !e.Suite.Source.Kubernetes {
		return nil
	}
	if changed, err := e.followServer(ctx, t); err != nil || !changed {
		return err
	}
	return e.selectSpecs(ctx, t)
}

// followServer makes the API server's version the run's, unless the user chose one.
func (e *execution) followServer(ctx context.Context, t task) (changed bool, err error) {
	current, err := e.resolve(ctx, t)
	if err != nil || len(e.clusters) == 0 {
		return false, err
	}
	server := officialVersion(e.clusters[0].version)
	if server == "" || server == officialVersion(current.Version) {
		return false, nil
	}
	if current.Chosen {
		e.metadata("version-skew", "tests "+current.Version+", server "+e.clusters[0].version)
		e.notice("the tests are of %s, as asked, and the API server is %s", current.Version, e.clusters[0].version)
		return false, nil
	}
	extract, err := release.ParseExtract(server)
	if err != nil {
		return false, err
	}
	followed, err := e.fetcher(t).Resolve(ctx, extract)
	if err == nil {
		e.binaries.set(followed)
	}
	return true, err
}

// officialVersion strips a vendor's suffix, as in v1.34.3-gke.100 or v1.34.3+k3s1. It keeps alphas, betas and candidates.
func officialVersion(version string) string {
	pre := semver.Prerelease(version)
	for _, stage := range []string{"-alpha.", "-beta.", "-rc."} {
		if strings.HasPrefix(pre, stage) {
			return version
		}
	}
	return strings.TrimSuffix(semver.Canonical(version), pre)
}

// socketDir names a directory for the suite's files, short enough to hold Unix sockets.
func (e *execution) socketDir() string {
	const longestTemp = 50
	temp := os.TempDir()
	if len(temp) > longestTemp || !filepath.IsAbs(temp) {
		temp = "/tmp"
	}
	return filepath.Join(temp, "kubetest-"+e.journal.ID)
}
