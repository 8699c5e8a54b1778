package steps

import (
	"context"
	"fmt"
	"slices"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// replace swaps a cluster for a new one that has had every step ahead of next that is no test.
// The steps are numbered by the cluster that they are about.
func replace(ctx context.Context, r *job.Run, c *cluster.Cluster, next job.Step) error {
	old, alone := fmt.Sprintf(" #%d", c.Generation()), []*cluster.Cluster{c}
	dump := Dump(r, c, fmt.Sprintf("%s-%d", logDir(r, c), c.Generation()))
	err := r.Sequence(ctx, slices.Concat(renamed(old, sequence(runner.Stage{dump})), remove(r, c, old)))
	if err == nil {
		c.Build = r.Build
		each := func(step func(*job.Run, *cluster.Cluster) runner.Step) runner.Stage {
			return job.Each(alone, func(c *cluster.Cluster) runner.Step { return step(r, c) })
		}
		stages := slices.Concat(sequence(when(needsPrepare(r.Job), each(Prepare)...), each(up)), setUp(r, alone))
		for _, s := range r.Job.Steps[:slices.IndexFunc(r.Job.Steps, func(s job.Step) bool { return s.Name == next.Name })] {
			if !s.Action.IsTest() {
				stages = append(stages, s.Action.Stage(r, s, alone))
			}
		}
		err = r.Sequence(ctx, renamed(fmt.Sprintf(" #%d", c.Generation()), stages))
	}
	if err != nil {
		r.StopWork(err)
		return fmt.Errorf("there is no fresh cluster: %w", err)
	}
	return nil
}
