// Package legacy holds all that only the old kubetest's command lines need: its
// flags, its variables, and the steps that it made of a Kubernetes tree's scripts.
package legacy

import (
	"slices"
	"time"

	"github.com/spf13/pflag"
)

// Flags are the old flags that still do their job.
type Flags struct {
	Provider    string
	Version     bool
	Soak        bool
	soakAge     time.Duration
	TestCmdName string
	PreTestDump string

	extractSource, noDuplicate bool
	stageSuffix                string
	preTest, postTest          string
	nodeTests                  bool
	nodeArgs, nodeTestArgs     string
	skew                       bool
	upgradeArgs                string
	skipDump                   bool
	metadataSources            string

	own *pflag.FlagSet
}

// Define adds the old flags to set, hidden. The flags that they are other names for must be there already.
func (f *Flags) Define(set *pflag.FlagSet) {
	s := pflag.NewFlagSet("old", pflag.ContinueOnError)
	s.SortFlags, f.own = false, s
	s.StringVar(&f.Provider, "provider", "", "the `cloud`, as $KUBERNETES_PROVIDER; makes --deployment=bash and --suite=kubernetes the defaults")
	s.BoolVar(&f.Version, "version", false, `what "kubetest version" does`)
	s.BoolVar(&f.extractSource, "extract-source", false, "unpack the release's source too")
	s.StringVar(&f.stageSuffix, "stage-suffix", "", "add this `text` to the staged version")
	s.BoolVar(&f.noDuplicate, "no-allow-dup", false, "refuse to stage over an existing build")
	s.BoolVar(&f.Soak, "soak", false, "add --up if the cluster is absent or older than --soak-duration")
	s.DurationVar(&f.soakAge, "soak-duration", 7*24*time.Hour, "the age at which --soak replaces a cluster")
	s.StringVar(&f.TestCmdName, "test-cmd-name", "", "the `name` of --test-cmd's step")
	s.StringVar(&f.preTest, "pre-test-cmd", "", "run this `command` before the tests; split at white space")
	s.StringVar(&f.postTest, "post-test-cmd", "", "run this `command` after teardown; its failure does not fail the run")
	s.BoolVar(&f.nodeTests, "node-tests", false, "make --test run the node tests, with --test_args as Ginkgo's flags")
	s.StringVar(&f.nodeArgs, "node-args", "", "`flags` for run_remote.go, split at white space")
	s.StringVar(&f.nodeTestArgs, "node-test-args", "", "`flags` for the node suite")
	s.BoolVar(&f.skew, "skew", false, "make --test run the tests of the first of two --extract values")
	s.StringVar(&f.upgradeArgs, "upgrade_args", "", "first run that release's tests, serially, with these `flags`")
	s.StringVar(&f.PreTestDump, "dump-pre-test-logs", "", "also collect logs before the tests, into this `directory`")
	s.BoolVar(&f.skipDump, "skip-dump-cluster-logs", false, "collect logs only after a failed Up")
	s.StringVar(&f.metadataSources, "metadata-sources", "images.json", "JSON `files` of the run directory to add to metadata.json, comma-separated")
	for _, o := range optionFlags() {
		if usage := "sets --option " + o.option; o.isSwitch {
			s.Bool(o.name, o.name == "check-version-skew", usage)
		} else {
			s.String(o.name, "", usage)
		}
	}
	for _, a := range aliases() {
		flag := s.VarPF(&alias{set: set, target: a[1]}, a[0], "", "is --"+a[1])
		flag.NoOptDefVal = set.Lookup(a[1]).NoOptDefVal
	}
	s.VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	set.AddFlagSet(s)
}

// given reports whether a flag says anything. Wrappers pass flags with empty values.
func (f *Flags) given(name string) bool {
	flag := f.own.Lookup(name)
	return flag.Changed && flag.Value.String() != "" && flag.Value.String() != flag.DefValue
}

// Scripted reports whether a deployment works in a Kubernetes tree, by its scripts.
func Scripted(deployment string) bool {
	return slices.Contains([]string{"bash", "node", "none"}, deployment)
}

// aliases pairs an old name with today's.
func aliases() [][2]string {
	return [][2]string{
		{"gcp-nodes", "nodes"}, {"kind-cluster-name", "cluster"}, {"ginkgo-focus", "focus"}, {"ginkgo-skip", "skip"},
		{"gke-down-timeout", "down-timeout"}, {"verbose-commands", "verbose"},
	}
}

// IsAlias reports whether a flag only sets another.
func IsAlias(flag *pflag.Flag) bool {
	_, ok := flag.Value.(*alias)
	return ok
}

type alias struct {
	set    *pflag.FlagSet
	target string
}

func (a *alias) String() string { return "" }
func (a *alias) Type() string   { return a.set.Lookup(a.target).Value.Type() }

func (a *alias) Set(value string) error {
	if value == "" {
		return nil
	}
	return a.set.Set(a.target, value)
}

// Target returns the name of the flag that another sets, which is its own unless it is an alias.
func Target(flag *pflag.Flag) string {
	if a, ok := flag.Value.(*alias); ok {
		return a.target
	}
	return flag.Name
}
