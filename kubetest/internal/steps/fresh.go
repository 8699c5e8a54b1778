package steps

import (
	"fmt"

	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// renewal returns the stages of --fresh. They swap a cluster for a new one that has had the set-up,
// and those of the earlier steps that are no test. Each step is numbered by the cluster that it is about.
func (p *Planner) renewal(site *Site, earlier []job.Step) (removal, creation []runner.Stage) {
	alone, generation := []*Site{site}, site.Cluster.Generation()
	old := fmt.Sprintf(" #%d", generation)
	dump := Dump(site, fmt.Sprintf("%s-%d", site.logDir(), generation))
	creation = p.BringUp(alone)
	for i, s := range earlier {
		if !s.Action.IsTest() {
			creation = append(creation, p.layeredStage(s, earlier[:i], alone, false))
		}
	}
	return append(renamed(old, sequence(runner.Stage{dump})), remove(site, old)...), renamed(fmt.Sprintf(" #%d", generation+1), creation)
}
