package cluster

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// CheckUpgrade refuses what Kubernetes does not support, and an upgrade that is none. A version that is not known passes.
// nodesFollow says that the nodes are to catch up with a control plane that is at from.
func CheckUpgrade(from, to string, nodesFollow bool) error {
	same := from == to || OfficialVersion(from) == to
	from, to = OfficialVersion(from), OfficialVersion(to)
	switch {
	case from == "" || to == "":
		return nil
	case same && !nodesFollow:
		return usage("the cluster runs %s already, so an upgrade to it would test nothing; "+
			"start from an earlier version with --extract", to)
	case semver.Compare(to, from) < 0:
		return usage("%s to %s is a downgrade, which Kubernetes does not support; start from an earlier version with --extract", from, to)
	case minor(to) > minor(from)+1:
		return usage("%s to %s skips a minor version, which Kubernetes does not support; upgrade to a release of %s.%d first",
			from, to, semver.Major(from), minor(from)+1)
	}
	return nil
}

func minor(version string) int {
	_, text, _ := strings.Cut(semver.MajorMinor(version), ".")
	n, _ := strconv.Atoi(text)
	return n
}

// Upgrade moves the cluster to a build, which becomes its own.
func (c *Handle) Upgrade(ctx context.Context, t runner.Task, to *Build, controlPlaneOnly bool) error {
	defer c.change()()
	upgrader, ok := As[deployers.Upgrader](c, t.Host)
	if !ok {
		return usage("the %s deployer cannot upgrade a cluster", c.Deployer.Name)
	}
	target, err := to.Resolve(ctx, t)
	if err != nil {
		return err
	}
	behind := c.entry.NodesBehind || !c.entry.Layered // an earlier release did not note it
	if err := CheckUpgrade(c.Version(), target.Version, behind && !controlPlaneOnly); err != nil {
		return err
	}
	built, err := c.spec(ctx, t, to, c.BinaryNames())
	if err != nil {
		return err
	}
	want := c.entry.Spec
	want.Version, want.VersionChosen, want.ReleaseURL, want.SourceTree = built.Version, true, built.ReleaseURL, built.SourceTree
	want.Binaries, want.CacheDir = built.Binaries, built.CacheDir
	if err := upgrader.Upgrade(ctx, c.entry.Ref, deployers.Upgrade{Spec: want, ControlPlaneOnly: controlPlaneOnly}); err != nil {
		return fmt.Errorf("upgrade cluster %s to %s: %w", c.name, target.Version, err)
	}
	c.Build = to
	err = c.Amend(ctx, func(record *ledger.Record) {
		record.Initial = cmp.Or(record.Initial, new(record.Release))
		record.Release, record.Spec, record.NodesBehind = target, want, controlPlaneOnly
	})
	if err != nil {
		return err
	}
	if version, err := c.Probe(ctx); err == nil && Differ(version, target.Version) {
		return fmt.Errorf("the API server of cluster %s still runs %s after the upgrade to %s", c.name, version, target.Version)
	}
	return c.connect(ctx, t)
}
