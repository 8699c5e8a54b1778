package kubetest1

import (
	"slices"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

// check refuses each flag that this run would ignore. command holds the step of --test-cmd, if there is one.
func (t *translator) check(j job.Job, command []job.Step) {
	entries, deployment := t.today.Entries(), t.target.Deployer.Name
	needs := func(holds bool, what string, flags ...string) {
		for _, e := range entries {
			if !holds && e.Says() && slices.Contains(flags, e.Flag) {
				t.problems.Addf("--%s needs %s; add that, or drop the flag", e.Flag, what)
			}
		}
	}
	needs(j.Release.Stage != nil, "--stage", "stage-suffix", "no-allow-dup")
	needs(len(command) > 0, "--test-cmd", "test-cmd-name")
	needs(t.upstream || len(command) > 0 || j.HasTests(), "--test or --test-cmd", "pre-test-cmd")
	needs(t.Soak.Value, "--soak", "soak-duration")
	needs(t.Kubemark.Value, "--kubemark", "kubemark-master-size")
	needs(t.NodeTests.Value, "--node-tests", "node-args", "node-test-args")
	needs(deployment == "bash", "--deployment=bash", "soak")
	needs(scripted(deployment), "--deployment=bash, node or none", "extract-source", "node-tests", "skew", "upgrade_args")
	switch provider := t.Provider.Value; {
	case provider == "local" && (deployment == "bash" || deployment == "local"):
		t.problems.Addf("--provider=local is not supported: %s", noLocal)
	case provider == "gke" && deployment == "bash":
		t.problems.Addf("--provider=gke has no scripts in the tree; add --deployment=gke")
	}
	if len(command) > 0 && slices.ContainsFunc(j.AllSteps(), func(s job.Step) bool { return s.Name == command[0].Name }) {
		t.problems.Addf("--test-cmd-name: two steps are named %q; rename one", command[0].Name)
	}
	if !t.scripted {
		return
	}
	needs(j.Release.Chosen && !j.Release.Builds(), "--extract", "extract-source")
	needs(t.upstream, "--test, without --suite", "node-tests", "skew")
	needs(t.tree.Skew != nil || !j.Release.Chosen, "two --extract values, of which the first has the tests", "skew", "upgrade_args")
	needs(!t.NodeTests.Value, "a cluster's tests, not --node-tests", "skew")
	needs(t.ImageProject.Says(), "--image-project", "image-family")
	needs(t.ImageFamily.Says(), "--image-family", "image-project")
	needs(deployment != "bash" || t.Kubemark.Value, "--kubemark, or --deployment=kubemark", "kubemark-nodes")
	t.checkTree(j, command)
	if len(steps.Sources(j)) == 0 {
		t.checkSelection()
	}
}

// checkTree refuses those of today's settings that a tree's scripts cannot follow.
func (t *translator) checkTree(j job.Job, command []job.Step) {
	d := t.today
	if d.Clusters.Value > 1 || d.Spare.Value || d.Fresh.Value || d.Variant.Says() {
		t.problems.Addf("a tree's scripts handle one cluster; drop --clusters, --spare, --fresh and --matrix")
	}
	if t.target.Deployer.Name == "bash" && t.up && (d.Kubeconfig.Says() || d.Options.Value.Get(cluster.KubeconfigOption).Value != "") {
		t.problems.Addf(`--kubeconfig is for a cluster that the run does not create; "kubetest kubeconfig" gives the path of a new one's`)
	}
	if len(command) > 0 && !d.DryRun.Value {
		t.problems.Add(t.tree.CheckCommand(j, command[0].Action.(*steps.Test).Command))
	}
}

// checkSelection reports the settings about tests that no script gets.
func (t *translator) checkSelection() {
	d := t.today
	byScript := t.upstream || t.Kubemark.Value && d.TestCmd.Value == ""
	for _, e := range d.Entries() {
		switch passedOn := e.Is(config.Filter) || e.Flag == "test_args"; {
		case !e.Is(config.ImpliesTest) || !e.Says(), byScript && passedOn, e.Flag == "ginkgo-parallel":
		case !d.Tests() && !byScript || e.Flag == "test_args":
			t.notices = append(t.notices, "--"+e.Flag+" has no effect without --test")
		case !slices.Contains([]string{"suite", "repeat", "until-it-fails", "upgrade"}, e.Flag):
			t.problems.Addf("--%s needs a suite that kubetest can list, which a tree's script is not; "+
				"name the test binary with --suite", e.Flag)
		}
	}
}
