package legacy

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/run"
)

const (
	kubectlScript = "./cluster/kubectl.sh"
	ginkgoScript  = "./hack/ginkgo-e2e.sh"
	statusScript  = "./hack/e2e-internal/e2e-status.sh"
	anyVersion    = "--match-server-version=false"
)

// steps makes the old kubetest's steps, under the names that dashboards know.
type steps struct {
	*Flags
	job    Job
	config *run.Config
}

func (s steps) all() []run.Script {
	scripted := Scripted(s.job.Deployment)
	var scripts []run.Script
	add := func(wanted bool, when run.When, more ...run.Script) {
		for _, script := range more {
			if script.When = when; wanted {
				scripts = append(scripts, script)
			}
		}
	}
	add(s.config.Up && s.job.Deployment == "bash" && !s.nodeTests, run.AfterUp,
		run.Script{Name: "Check APIReachability", Kind: run.Check, Path: kubectlScript, Args: []string{anyVersion, "version"}, IfPresent: true, Attempts: 5},
		run.Script{Name: "list nodes", Kind: run.Check, Path: kubectlScript, Args: []string{anyVersion, "get", "nodes", "-oyaml"}, IfPresent: true, Stdout: "nodes.yaml"})
	add(s.Upgrades(), run.AfterUp, s.upgradeTest())

	add(s.job.Upstream || s.config.Suite != nil, run.BeforeSuite, s.userCommand("pre-test command", s.preTest, run.Check)...)
	add(s.job.Upstream && s.nodeTests, run.BeforeSuite, s.nodeTest())
	if s.job.Upstream && !s.nodeTests {
		add(s.job.Deployment == "bash", run.BeforeSuite, isUp())
		add(true, run.BeforeSuite,
			run.Script{Name: "kubectl version", Kind: run.Check, Path: kubectlScript, Args: []string{anyVersion, "version"}, IfPresent: true, Attempts: 5},
			s.clusterTest())
	}

	add(s.Kubemark(), run.AfterSuite, s.kubemarkUp()...)
	add(s.Kubemark() && s.job.Command == nil, run.AfterSuite, s.kubemarkTest())
	if s.job.Command != nil {
		command := *s.job.Command
		command.Name = cmp.Or(s.TestCmdName, "Test")
		if s.TestCmdName == "" && (s.config.Suite != nil || s.job.Upstream) {
			command.Name = "TestCmd"
		}
		add(true, run.AfterSuite, append(s.userCommand("pre-test command", s.preTest, run.Check), command)...)
	}
	add(s.Kubemark(), run.BeforeDown, s.kubemarkDown()...)
	add(true, run.AfterDown, s.userCommand("Deferred post-test command", s.postTest, run.Extra)...)

	for i := range scripts {
		if scripted {
			scripts[i].Env = append(scripts[i].Env, "GINKGO_PARALLEL_NODES="+strconv.Itoa(max(1, s.job.Parallel)))
		}
	}
	return scripts
}

func isUp() run.Script { return run.Script{Name: "IsUp", Kind: run.Setup, Path: statusScript} }

func (s steps) userCommand(name, line string, kind run.Kind) []run.Script {
	words := s.job.words(line)
	if len(words) == 0 {
		return nil
	}
	return []run.Script{{Name: name, Kind: kind, Path: words[0], Args: words[1:]}}
}

func (s steps) clusterTest() run.Script {
	if s.skew {
		return s.skewed("SkewTest", "skew", s.testWords())
	}
	return s.ginkgo("Test", s.testWords())
}

func (s steps) upgradeTest() run.Script {
	script := s.skewed("UpgradeTest", "upgrade", strings.Fields(s.upgradeArgs))
	script.Unset = []string{"GINKGO_PARALLEL", "GINKGO_PARALLEL_NODES"}
	return script
}

// testWords is --test_args, followed by today's selection flags.
func (s steps) testWords() []string {
	return append(strings.Fields(s.job.TestArgs), s.filters("--ginkgo.", func(value string) string { return value })...)
}

func (s steps) filters(prefix string, quote func(string) string) (words []string) {
	add := func(flag string, values ...string) {
		for _, value := range values {
			if value != "" {
				words = append(words, prefix+flag+"="+quote(value))
			}
		}
	}
	add("focus", s.job.Selection.Focus...)
	add("skip", s.job.Selection.Skip...)
	add("label-filter", s.job.Selection.LabelFilter)
	return words
}

// ginkgo runs the tree's suite with words, and with the usual flags that they do not set.
func (s steps) ginkgo(name string, words []string) run.Script {
	script := run.Script{Name: name, Kind: run.Test, Path: ginkgoScript, Args: words}
	for _, flag := range []string{"report-dir=${ARTIFACTS}", "disable-log-dump=true", "cluster-ip-range=${CLUSTER_IP_RANGE}"} {
		if key, _, _ := strings.Cut(flag, "="); find(words, key) < 0 {
			script.LateArgs = append(script.LateArgs, "--"+flag)
		}
	}
	if bucket := s.own.Lookup("logexporter-gcs-path").Value.String(); bucket != "" && find(words, "logexporter-gcs-path") < 0 {
		script.Args = append(script.Args, "--logexporter-gcs-path="+bucket)
	}
	return script
}

// skewed runs the suite of the second tree, whose reports get a prefix.
func (s steps) skewed(name, prefix string, words []string) run.Script {
	switch i := find(words, "report-prefix"); {
	case i < 0:
		words = append(words, "--report-prefix="+prefix)
	case strings.Contains(words[i], "="):
		words[i] += "-" + prefix
	case i+1 < len(words):
		words[i+1] += "-" + prefix
	}
	script := s.ginkgo(name, words)
	script.Skew = true
	return script
}

// find returns where words set a flag, or -1.
func find(words []string, flag string) int {
	return slices.IndexFunc(words, func(word string) bool {
		name, _, _ := strings.Cut(word, "=")
		return name == "-"+flag || name == "--"+flag
	})
}
