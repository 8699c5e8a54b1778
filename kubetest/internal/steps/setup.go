package steps

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// setUp returns what makes clusters that are up ready for the first test.
func (p *Planner) setUp(sites []*Site) []runner.Stage {
	j := p.Job
	addons := each(sites, func(site *Site) runner.Runnable { return p.maker.addons(site, j.Clusters.AutoAddons) })
	stages := sequence(
		when(len(j.Clusters.Addons) > 0 || j.Clusters.AutoAddons, addons...),
		when(len(j.Images) > 0, each(sites, p.images.load)...),
	)
	for _, s := range j.SetUp {
		stage := p.stage(s, nil, sites)
		switch s.Action.(type) {
		case *RunCommand, *Upgrade:
			for i, site := range sites {
				stage[i] = p.once(s, site.Cluster, stage[i])
			}
		}
		stages = append(stages, stage)
	}
	return append(stages, when(len(j.Images) > 0 && j.Clusters.Origin == job.Kept, each(sites, awaitReplaced)...))
}

// once leaves a set-up step out on a kept cluster that has had it just so, with the same files.
func (p *Planner) once(s job.Step, c *cluster.Handle, step runner.Runnable) runner.Runnable {
	id := func() string {
		digest := sha256.New()
		_ = json.NewEncoder(digest).Encode(job.Step{Dir: s.Dir, Env: s.Env, Action: s.Action}) // it holds only text
		if run, ok := s.Action.(*RunCommand); ok {
			run.Command.writeInputs(digest, s.Dir)
		}
		return fmt.Sprintf("%s@%.8x", s.Name, digest.Sum(nil))
	}
	variables := fmt.Sprintf("+%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", p.Job.FileEnv)))
	done := func() bool {
		return slices.ContainsFunc(c.Record().Done, func(had string) bool {
			return strings.HasPrefix(had, s.Name+"@") && strings.HasPrefix(had, id()) && (p.Job.Inherited || strings.HasSuffix(had, variables))
		})
	}
	wanted, run := step.If, step.Run
	step.If = func(status runner.Status) bool { return !done() && (wanted == nil || wanted(status)) }
	if p.Job.Clusters.Origin == job.Kept && done() {
		step.Describe = nil
	}
	step.Run = func(ctx context.Context, t runner.Task) error {
		// From here on the cluster no longer is as an earlier form of the step left it.
		if err := c.Amend(ctx, func(record *ledger.Record) {
			record.Done = slices.DeleteFunc(record.Done, func(done string) bool { return strings.HasPrefix(done, s.Name+"@") })
		}); err != nil {
			return err
		}
		if err := run(ctx, t); err != nil {
			return err
		}
		after := id() + variables // the step may itself have written to what it names
		return c.Amend(ctx, func(record *ledger.Record) { record.Done = append(record.Done, after) })
	}
	return step
}
