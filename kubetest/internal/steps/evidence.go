package steps

import (
	"context"

	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/kubetest/internal/apply"
	"github.com/kubetest/kubetest/kubetest/internal/evidence"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// watchEvidence follows a cluster's pods and events until the work is over, to explain failures with them.
func watchEvidence(ctx context.Context, t runner.Task, site *Site) {
	c := site.Cluster
	dir, recorded := t.Recorder.(*rundir.Dir)
	if !recorded || c.Record().Cluster.NoAPI {
		return
	}
	watched := site.evidence(t)
	watched.OnPod = site.images.tracker.Observe
	watch := evidence.Watch(context.WithoutCancel(ctx), watched, site.logDir(), dir)
	unobserve := dir.Observe(watch)
	site.AtEnd(func(ctx context.Context) {
		unobserve()
		if err := watch.Stop(ctx); err != nil {
			t.Noticef("the evidence of cluster %s is incomplete: %v", c.Name(), err)
		}
	})
}

// evidence describes the cluster to those who collect from it.
func (site *Site) evidence(t runner.Task) evidence.Cluster {
	record := site.Cluster.Record()
	ref := record.Ref
	c := evidence.Cluster{
		Name: site.Cluster.Name(), Kubeconfig: ref.Kubeconfig(), Created: record.Created, Images: site.imageNames, Redactor: t.Redactor,
	}
	if site.isShared() {
		c.Shared = &evidence.Shared{StateDir: ref.StateDir, Applied: func() []string {
			namespaces, _ := apply.Namespaces(ref.StateDir) // without them, less is collected
			return namespaces
		}}
	}
	return c
}
