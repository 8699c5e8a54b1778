package ginkgo

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/tester/pattern"
	"github.com/kubetest/kubetest/kubetest/internal/tester/testflag"
	"github.com/kubetest/kubetest/signals/proc"
)

// forever stands for no timeout, since Ginkgo takes zero for one hour.
const forever = 10 * 365 * 24 * time.Hour

// Flags returns a filter as a suite's flags.
func Flags(filter driver.Filter) (flags []string) {
	add := func(flag string, patterns []string) {
		for i, text := range patterns {
			if i < len(patterns)-1 {
				text = pattern.Confine(text)
			}
			flags = append(flags, flag+text)
		}
	}
	add("--ginkgo.focus=", filter.Focus)
	add("--ginkgo.skip=", filter.Skip)
	if filter.Labels != "" {
		flags = append(flags, "--ginkgo.label-filter="+filter.Labels)
	}
	return flags
}

// commandLine is how a suite is started once.
type commandLine struct {
	procs   int
	timeout time.Duration
	grace   time.Duration // zero is Ginkgo's default
	more    []string      // settings that say nothing about what runs
	report  string
	filters []string
	args    testflag.Args // the suite's own; they come last, so that the user has the last word
}

// timeoutOf leaves the deadline to ctx: the suite's clock starts later, so our SIGINT comes first.
func timeoutOf(ctx context.Context) time.Duration {
	if deadline, limited := ctx.Deadline(); limited {
		return max(0, time.Until(deadline)).Truncate(time.Second) + time.Second
	}
	return forever
}

// settings returns the flags that both the suite and the CLI take, without a prefix.
func (l commandLine) settings() []string {
	// The output is verbose because it is all that remains of a suite that is killed.
	verbosity := "v"
	for _, chosen := range []string{"vv", "succinct"} {
		if l.args.Has("ginkgo." + chosen) {
			verbosity = chosen
		}
	}
	settings := []string{verbosity, "no-color", "timeout=" + l.timeout.String()}
	if l.grace > 0 {
		settings = append(settings, "grace-period="+l.grace.String())
	}
	return append(settings, l.more...)
}

// command starts binary, itself or through a CLI. An empty cli is the embedded one.
func (l commandLine) command(binary, cli string) proc.Command {
	// Given the report's name, the CLI would read all of it into memory.
	args := slices.Concat([]string{"--ginkgo.json-report=" + l.report}, l.filters, l.args.Words())
	if l.procs == 1 {
		return proc.Command{Path: binary, Args: append(prefixed("--ginkgo.", l.settings()), args...)}
	}
	args = slices.Concat([]string{"run", fmt.Sprintf("--procs=%d", l.procs)}, prefixed("--", l.settings()), []string{binary, "--"}, args)
	if cli == "" {
		return CLI(args...)
	}
	return proc.Command{Path: cli, Args: args}
}

// withE2EFlags returns args after the flags that e2e.test needs and they lack.
func withE2EFlags(args testflag.Args, cluster driver.Cluster, reportDir string) testflag.Args {
	var added []string
	for _, flag := range [][2]string{
		{"kubeconfig", cluster.Kubeconfig}, {"provider", "skeleton"}, {"kubectl-path", cluster.Kubectl},
		{"report-dir", reportDir}, {"disable-log-dump", "true"},
	} {
		if _, given := args.Lookup(flag[0]); !given && flag[1] != "" {
			added = append(added, "--"+flag[0]+"="+flag[1])
		}
	}
	return append(testflag.Parse(added), args...)
}

// Describe returns the command that would run the suite, with names in capitals for what is not yet known.
func (s *Suite) Describe(filter driver.Filter, procs int, e2e bool) string {
	line := commandLine{procs: max(1, cmp.Or(procs, s.DefaultProcs)), report: "REPORT", filters: Flags(filter), args: s.Args}
	if e2e {
		line.args = withE2EFlags(line.args, driver.Cluster{Kubeconfig: "KUBECONFIG"}, "ARTIFACTS")
	}
	command := line.command(s.Program.Path, cmp.Or(s.CLI, "ginkgo"))
	return strings.Replace(shellescape.QuoteCommand(append([]string{command.Path}, command.Args...)), "timeout=0s", "timeout=TIME_LEFT", 1)
}

func prefixed(prefix string, texts []string) []string {
	var out []string
	for _, text := range texts {
		out = append(out, prefix+text)
	}
	return out
}
