package steps

import (
	"context"
	"errors"
	"slices"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// followsServer reports whether the job has upstream's suite, whose version is the API server's.
func (ts *Tests) followsServer() bool {
	return slices.ContainsFunc(sourcesOf(ts.steps), func(source tester.Source) bool { return source.Kubernetes })
}

// fetchUpstream gets one of Kubernetes' own suites, at the run's version.
func (ts *Tests) fetchUpstream(ctx context.Context, t runner.Task, source tester.Source) (tester.Source, error) {
	suite := "e2e_node.test"
	if source.Kubernetes {
		suite = "e2e.test"
		if _, err := ts.followServer(ctx, t); err != nil {
			return source, err
		}
	}
	paths, err := ts.build.Binaries(ctx, t, suite, "ginkgo")
	if err != nil {
		return source, err
	}
	source.Binary, source.Ginkgo = paths[suite], paths["ginkgo"]
	build, err := ts.build.Resolve(ctx, t)
	t.Metadata("tester-version", build.Version)
	return source, err
}

// followServer makes the API server's version the run's, unless the user chose one.
func (ts *Tests) followServer(ctx context.Context, t runner.Task) (changed bool, err error) {
	current, err := ts.build.Resolve(ctx, t)
	if err != nil || ts.server == nil {
		return false, err
	}
	server := ts.server()
	if official := cluster.OfficialVersion(server); official == "" || official == cluster.OfficialVersion(current.Version) {
		return false, nil
	}
	if current.Chosen {
		t.Metadata("version-skew", "tests "+current.Version+", server "+server)
		t.Noticef("the tests are of %s, as asked, and the API server is %s", current.Version, server)
		return false, nil
	}
	extract, err := release.ParseExtract(cluster.OfficialVersion(server))
	if err != nil {
		return false, err
	}
	followed, err := ts.build.Fetcher(t).Resolve(ctx, extract)
	if err == nil {
		ts.build.Set(followed)
	}
	return true, err
}

// simulateForUpstream gives hollow nodes the rules that upstream's suite needs, until restore is called.
// Where images are pulled it needs none.
func simulateForUpstream(ctx context.Context, t runner.Task, c *cluster.Handle) (restore func(), err error) {
	if c.Ref().Options.Bool("pull") {
		return func() {}, nil
	}
	own := c.Spec.Simulate
	restore = func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), job.TeardownGrace)
		defer cancel()
		_ = c.Simulate(ctx, t, own) // it fails only on a cluster that has died
	}
	return restore, c.Simulate(ctx, t, own.Or(deployers.UpstreamSimulation()))
}

// nodeRunner returns what starts the node suite on the cluster's bare node.
func nodeRunner(ctx context.Context, t runner.Task, c *cluster.Handle) (func(context.Context, deployers.NodeTest) error, error) {
	able, ok := cluster.As[deployers.NodeTester](c, t.Host)
	if !ok || !c.Record().Spec.BareNode {
		return nil, errors.New("the node suite needs a node of its own; give --suite=node together with --up")
	}
	paths, err := c.Build.Binaries(ctx, t, "kubelet")
	ref := c.Ref()
	return func(ctx context.Context, test deployers.NodeTest) error {
		test.Kubelet = paths["kubelet"]
		return able.TestNode(ctx, ref, test)
	}, err
}
