package tester

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/kubetest/internal/tester/ginkgo"
	"github.com/kubetest/kubetest/signals/proc"
)

// forever stands for no timeout, since Ginkgo takes zero for one hour.
const forever = 10 * 365 * 24 * time.Hour

// commandLine is how a suite is started once.
type commandLine struct {
	procs   int
	timeout time.Duration
	grace   time.Duration // zero is Ginkgo's default
	retries int
	report  string
	filters []string
	args    []string // the suite's own; they come last, so that the user has the last word
}

// timeoutOf leaves the deadline to ctx: the suite's clock starts later, so our SIGINT comes first.
func timeoutOf(ctx context.Context) time.Duration {
	if deadline, limited := ctx.Deadline(); limited {
		return max(0, time.Until(deadline)).Truncate(time.Second) + time.Second
	}
	return forever
}

func (l commandLine) command(s *Suite) proc.Command {
	// The output is verbose because it is all that remains of a suite that is killed.
	verbosity := "v"
	for _, chosen := range []string{"vv", "succinct"} {
		if hasFlag(l.args, "ginkgo."+chosen) {
			verbosity = chosen
		}
	}
	settings := []string{verbosity, "no-color", "timeout=" + l.timeout.String()}
	if l.grace > 0 {
		settings = append(settings, "grace-period="+l.grace.String())
	}
	if l.retries > 0 {
		settings = append(settings, fmt.Sprintf("flake-attempts=%d", l.retries+1))
	}
	// Given the report's name, the CLI would read all of it into memory.
	args := slices.Concat([]string{"--ginkgo.json-report=" + l.report}, l.filters, l.args)
	if l.procs == 1 {
		return proc.Command{Path: s.binary, Args: append(prefixed("--ginkgo.", settings), args...), Dir: s.dir}
	}
	args = slices.Concat([]string{"run", fmt.Sprintf("--procs=%d", l.procs)}, prefixed("--", settings), []string{s.launcher, "--"}, args)
	if s.cli == "" {
		return ginkgo.CLI(args...)
	}
	return proc.Command{Path: s.cli, Args: args}
}

// upstreamArgs returns the flags that e2e.test needs and args lack.
func upstreamArgs(args []string, target Target, reportDir string) []string {
	var added []string
	for _, flag := range [][2]string{
		{"kubeconfig", target.Kubeconfig}, {"provider", "skeleton"}, {"kubectl-path", target.Kubectl},
		{"report-dir", reportDir}, {"disable-log-dump", "true"},
	} {
		given := slices.ContainsFunc(args, func(word string) bool { name, _, _ := flagOf(word); return name == flag[0] })
		if !given && flag[1] != "" {
			added = append(added, "--"+flag[0]+"="+flag[1])
		}
	}
	return added
}

// Describe returns the commands that would build and run a suite, with names in capitals for what is not yet known.
func Describe(source Source, selection Selection, parallel int) []string {
	var lines []string
	s := &Suite{cli: cmp.Or(source.Ginkgo, "ginkgo"), binary: cmp.Or(source.Binary, "e2e.test")}
	line := commandLine{procs: max(1, parallel), report: "REPORT", filters: selection.within(source).flags(), args: source.Args}
	switch {
	case source.IsBuiltin():
		s.binary, line.procs = builtinName, cmp.Or(parallel, builtinProcs)
	case source.Package != "":
		s.binary = "suite.test"
		lines = append(lines, shellLine("go", "test", "-c", "-o", s.binary, source.Package))
	case source.Kubernetes || filepath.Base(source.Binary) == "e2e.test":
		line.args = append(upstreamArgs(line.args, Target{Kubeconfig: "KUBECONFIG"}, "ARTIFACTS"), line.args...)
	}
	if len(selection.Names) > 0 {
		selection.Focus = []string{fmt.Sprintf("THE_%d_NAMES", len(selection.Names))}
		line.filters = selection.flags()
	}
	s.launcher = s.binary
	command := line.command(s)
	return append(lines, strings.Replace(shellLine(command.Path, command.Args...), "timeout=0s", "timeout=TIME_LEFT", 1))
}

func shellLine(path string, args ...string) string {
	return shellescape.QuoteCommand(append([]string{path}, args...))
}

func prefixed(prefix string, texts []string) []string {
	var out []string
	for _, text := range texts {
		out = append(out, prefix+text)
	}
	return out
}
