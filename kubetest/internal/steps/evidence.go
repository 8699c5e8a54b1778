package steps

import (
	"context"

	"github.com/kubetest/kubetest/internal/rundir"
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
	watched := evidence.Cluster{Name: c.Name(), Kubeconfig: c.Ref().Kubeconfig(), LogDir: site.logDir()}
	watch := evidence.Watch(context.WithoutCancel(ctx), watched, dir)
	unobserve := dir.Observe(watch)
	site.AtEnd(func(ctx context.Context) {
		unobserve()
		if err := watch.Stop(ctx); err != nil {
			t.Noticef("the evidence of cluster %s is incomplete: %v", c.Name(), err)
		}
	})
}
