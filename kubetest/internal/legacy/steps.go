package legacy

import (
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

const (
	kubectlScript = "./cluster/kubectl.sh"
	ginkgoScript  = "./hack/ginkgo-e2e.sh"
	statusScript  = "./hack/e2e-internal/e2e-status.sh"
	anyVersion    = "--match-server-version=false"
)

// scripts makes the old kubetest's steps, under the names that dashboards know.
type scripts struct {
	*Flags
	request Request
}

// add puts the old steps around those that the job has from today's flags.
func (s scripts) add(j *job.Job) {
	request := s.request
	when := func(wanted bool, all ...script) (made []job.Step) {
		for _, one := range all {
			if wanted {
				made = append(made, job.Step{Name: one.Name, Action: s.placed(one)})
			}
		}
		return made
	}
	j.SetUp = slices.Concat(
		when(request.Up && request.Deployment == "bash" && !s.nodeTests,
			script{Name: "Check APIReachability", Kind: check, Path: kubectlScript, Args: []string{anyVersion, "version"}, IfPresent: true, Attempts: 5},
			script{Name: "list nodes", Kind: check, Path: kubectlScript, Args: []string{anyVersion, "get", "nodes", "-oyaml"}, IfPresent: true, Stdout: "nodes.yaml"}),
		j.SetUp,
		when(s.Upgrades(), s.upgradeTest()),
	)

	var dump []job.Step
	if s.PreTestDump != "" {
		dump = []job.Step{{Name: preTestDump{}.Title(), Action: preTestDump{s.PreTestDump}}}
	}
	preTest, tree := s.userCommand("pre-test command", s.preTest, check), request.Upstream && !s.nodeTests
	command := request.Command
	if len(command) == 1 && Scripted(request.Deployment) {
		words := command[0].Action.(*steps.Test).Command
		command = when(true, script{Name: command[0].Name, Kind: test, Path: words[0], Args: words[1:]})
	}
	j.Steps = slices.Concat(
		dump,
		when(request.Upstream || len(j.Steps) > 0, preTest...),
		when(request.Upstream && s.nodeTests, s.nodeTest()),
		when(tree && request.Deployment == "bash", isUp()),
		when(tree, script{Name: "kubectl version", Kind: check, Path: kubectlScript, Args: []string{anyVersion, "version"}, IfPresent: true, Attempts: 5}, s.clusterTest()),
		j.Steps,
		when(s.Kubemark(), s.kubemarkUp()...),
		when(s.Kubemark() && len(command) == 0, s.kubemarkTest()),
		when(len(command) > 0, preTest...),
		command,
	)
	for _, post := range s.userCommand("Deferred post-test command", s.postTest, extra) {
		j.Deferred = append(j.Deferred, s.placed(post).asCleanup(nil))
	}
}

// placed puts a script, and its cleanups, into the run's tree.
func (s scripts) placed(one script) script {
	one.tree = s.request.Tree
	if Scripted(s.request.Deployment) {
		one.Env = slices.Concat(one.Env, []string{"GINKGO_PARALLEL_NODES=" + strconv.Itoa(max(1, s.request.Parallel))})
	}
	one.Cleanups = slices.Clone(one.Cleanups)
	for i, cleanup := range one.Cleanups {
		one.Cleanups[i] = s.placed(cleanup)
	}
	return one
}

func isUp() script { return script{Name: "IsUp", Kind: setUp, Path: statusScript} }

func (s scripts) userCommand(name, line string, kind kind) []script {
	words := s.request.words(line)
	if len(words) == 0 {
		return nil
	}
	return []script{{Name: name, Kind: kind, Path: words[0], Args: words[1:]}}
}

func (s scripts) clusterTest() script {
	if s.skew {
		return s.skewed("SkewTest", "skew", s.testWords())
	}
	return s.ginkgo("Test", s.testWords())
}

func (s scripts) upgradeTest() script {
	made := s.skewed("UpgradeTest", "upgrade", strings.Fields(s.upgradeArgs))
	made.Unset = []string{"GINKGO_PARALLEL", "GINKGO_PARALLEL_NODES"}
	return made
}

// testWords is --test_args, followed by today's selection flags.
func (s scripts) testWords() []string {
	return append(strings.Fields(s.request.TestArgs), s.filters("--ginkgo.", func(value string) string { return value })...)
}

func (s scripts) filters(prefix string, quote func(string) string) (words []string) {
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				words = append(words, prefix+flag+"="+quote(value))
			}
		}
	}
	add("focus", s.request.Selection.Focus...)
	add("skip", s.request.Selection.Skip...)
	add("label-filter", s.request.Selection.LabelFilter)
	return words
}

// ginkgo runs the tree's suite with words, and with the usual flags that they do not set.
func (s scripts) ginkgo(name string, words []string) script {
	made := script{Name: name, Kind: test, Path: ginkgoScript, Args: words}
	for _, flag := range []string{"report-dir=${ARTIFACTS}", "disable-log-dump=true", "cluster-ip-range=${CLUSTER_IP_RANGE}"} {
		if key, _, _ := strings.Cut(flag, "="); find(words, key) < 0 {
			made.LateArgs = append(made.LateArgs, "--"+flag)
		}
	}
	if bucket := s.own.Lookup("logexporter-gcs-path").Value.String(); bucket != "" && find(words, "logexporter-gcs-path") < 0 {
		made.Args = append(made.Args, "--logexporter-gcs-path="+bucket)
	}
	return made
}

// skewed runs the suite of the second tree, whose reports get a prefix.
func (s scripts) skewed(name, prefix string, words []string) script {
	switch i := find(words, "report-prefix"); {
	case i < 0:
		words = append(words, "--report-prefix="+prefix)
	case strings.Contains(words[i], "="):
		words[i] += "-" + prefix
	case i+1 < len(words):
		words[i+1] += "-" + prefix
	}
	made := s.ginkgo(name, words)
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
