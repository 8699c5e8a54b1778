package kubetest1

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

const (
	kubectlScript = "./cluster/kubectl.sh"
	ginkgoScript  = "./hack/ginkgo-e2e.sh"
	statusScript  = "./hack/e2e-internal/e2e-status.sh"
	anyVersion    = "--match-server-version=false"
)

// addSteps puts the old steps, under the names that dashboards know, around those
// that the job has from today's flags. command holds the step of --test-cmd, if there is one.
func (t *translator) addSteps(j *job.Job, command []job.Step) {
	when := func(wanted bool, all ...script) (made []job.Step) {
		for _, one := range all {
			if wanted {
				made = append(made, job.Step{Name: one.Name, Action: t.placed(one)})
			}
		}
		return made
	}
	j.SetUp = slices.Concat(
		when(t.up && t.target.Deployer.Name == "bash" && !t.NodeTests.Value,
			kubectlVersion("Check APIReachability"),
			listNodes("list nodes", "nodes.yaml")),
		j.SetUp,
		when(t.UpgradeArgs.Says(), t.upgradeTest()),
	)

	var dump []job.Step
	if t.PreTestDump.Says() {
		dump = []job.Step{{Name: preTestDump{}.Title(), Action: preTestDump{config.Absolute(t.PreTestDump.Value)}}}
	}
	preTest, tree := t.userCommand("pre-test command", t.PreTest.Value, check), t.upstream && !t.NodeTests.Value
	if len(command) == 1 && t.scripted {
		words := command[0].Action.(*steps.Test).Command
		command = when(true, script{Name: command[0].Name, Kind: test, Path: words[0], Args: words[1:]})
	}
	j.Steps = slices.Concat(
		dump,
		when(t.upstream || len(j.Steps) > 0, preTest...),
		when(t.upstream && t.NodeTests.Value, t.nodeTest()),
		when(tree && t.target.Deployer.Name == "bash", isUp()),
		when(tree, kubectlVersion("kubectl version"), t.clusterTest()),
		j.Steps,
		when(t.Kubemark.Value, t.kubemarkUp()...),
		when(t.Kubemark.Value && len(command) == 0, t.kubemarkTest()),
		when(len(command) > 0, preTest...),
		command,
	)
	for _, post := range t.userCommand("Deferred post-test command", t.PostTest.Value, extra) {
		j.Deferred = append(j.Deferred, t.placed(post).asCleanup(nil))
	}
}

// placed puts a script, and its cleanups, into the run's tree.
func (t *translator) placed(one script) script {
	one.tree = t.tree
	if t.scripted {
		one.Env = slices.Concat(one.Env, []string{"GINKGO_PARALLEL_NODES=" + strconv.Itoa(max(1, t.parallel))})
	}
	one.Cleanups = slices.Clone(one.Cleanups)
	for i, cleanup := range one.Cleanups {
		one.Cleanups[i] = t.placed(cleanup)
	}
	return one
}

func kubectlVersion(name string) script {
	return script{Name: name, Kind: check, Path: kubectlScript, Args: []string{anyVersion, "version"}, IfPresent: true, Attempts: 5}
}

func listNodes(name, file string) script {
	args := []string{anyVersion, "get", "nodes", "-oyaml"}
	return script{Name: name, Kind: check, Path: kubectlScript, Args: args, IfPresent: true, Stdout: file}
}

func (t *translator) testArgs() string { return strings.Join(t.today.TestArgs.Value, " ") }

func isUp() script { return script{Name: "IsUp", Kind: setUp, Path: statusScript} }

func (t *translator) userCommand(name, line string, kind kind) []script {
	words := strings.Fields(os.Expand(line, t.getenv))
	if len(words) == 0 {
		return nil
	}
	return []script{{Name: name, Kind: kind, Path: words[0], Args: words[1:]}}
}

func (t *translator) clusterTest() script {
	if t.Skew.Value {
		return t.skewed("SkewTest", "skew", t.testWords())
	}
	return t.ginkgo("Test", t.testWords())
}

func (t *translator) upgradeTest() script {
	made := t.skewed("UpgradeTest", "upgrade", strings.Fields(t.UpgradeArgs.Value))
	made.Unset = []string{"GINKGO_PARALLEL", "GINKGO_PARALLEL_NODES"}
	return made
}

// testWords is --test_args, followed by today's selection flags.
func (t *translator) testWords() []string {
	return append(strings.Fields(t.testArgs()), t.filters("--ginkgo.", func(value string) string { return value })...)
}

func (t *translator) filters(prefix string, quote func(string) string) (words []string) {
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				words = append(words, prefix+flag+"="+quote(value))
			}
		}
	}
	add("focus", t.today.Focus.Value...)
	add("skip", t.today.Skip.Value...)
	add("label-filter", t.today.LabelFilter.Value)
	return words
}

// ginkgo runs the tree's suite with words, and with the usual flags that they do not set.
func (t *translator) ginkgo(name string, words []string) script {
	made := script{Name: name, Kind: test, Path: ginkgoScript, Args: words}
	for _, flag := range []string{"report-dir=${ARTIFACTS}", "disable-log-dump=true", "cluster-ip-range=${CLUSTER_IP_RANGE}"} {
		if key, _, _ := strings.Cut(flag, "="); find(words, key) < 0 {
			made.LateArgs = append(made.LateArgs, "--"+flag)
		}
	}
	if bucket := t.LogexporterGCSPath.Value; bucket != "" && find(words, "logexporter-gcs-path") < 0 {
		made.Args = append(made.Args, "--logexporter-gcs-path="+bucket)
	}
	return made
}

// skewed runs the suite of the second tree, whose reports get a prefix.
func (t *translator) skewed(name, prefix string, words []string) script {
	switch i := find(words, "report-prefix"); {
	case i < 0:
		words = append(words, "--report-prefix="+prefix)
	case strings.Contains(words[i], "="):
		words[i] += "-" + prefix
	case i+1 < len(words):
		words[i+1] += "-" + prefix
	}
	made := t.ginkgo(name, words)
	made.Skew = true
	return made
}

// find returns where words set a flag, or -1.
func find(words []string, flag string) int {
	return slices.IndexFunc(words, func(word string) bool {
		name, _, _ := strings.Cut(word, "=")
		return name == "-"+flag || name == "--"+flag
	})
}
