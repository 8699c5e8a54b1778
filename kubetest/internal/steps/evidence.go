package steps

import (
	"context"

	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/evidence"
	"github.com/kubetest/kubetest/kubetest/internal/job"
)

// watchEvidence follows a cluster's pods and events until the work is over, to explain failures with them.
func watchEvidence(ctx context.Context, r *job.Run, c *cluster.Cluster) {
	dir, recorded := r.Recorder.(*rundir.Dir)
	if !recorded || c.Record().Cluster.NoAPI || len(r.Job.AllSteps()) == 0 {
		return
	}
	watch := evidence.Watch(context.WithoutCancel(ctx), evidence.Cluster{Name: c.Name(), Kubeconfig: c.Ref().Kubeconfig(), LogDir: logDir(r, c)}, dir)
	unobserve := dir.Observe(watch)
	r.Watching(c, func(ctx context.Context) {
		unobserve()
		if err := watch.Stop(ctx); err != nil {
			r.Noticef("the evidence of cluster %s is incomplete: %v", c.Name(), err)
		}
	})
}
