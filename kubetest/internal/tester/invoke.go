package tester

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/kubetest/internal/tester/ginkgo"
	"github.com/kubetest/kubetest/kubetest/internal/tester/spread"
	"github.com/kubetest/kubetest/signals/proc"
)

// invoke starts the suite once, for a batch. It returns the units that must run
// again because the cluster died; every other spec has had its last event.
func (r *run) invoke(ctx context.Context, c *cluster, batch []spread.Unit, attempt int) []spread.Unit {
	number := r.suite.invocations.Add(1)
	line := r.commandLine(ctx, batch)
	line.report = filepath.Join(r.suite.source.WorkDir, fmt.Sprintf("report-%d.json", number))
	defer os.Remove(line.report)

	t := newTally(r, c, batch, attempt)
	exit := r.execute(c, number, line, t)
	report, unreadable := ginkgo.ReadReport(line.report, t.reported)
	problems := t.reconcile(exit, report, unreadable)
	if len(problems) > 0 && len(r.clusters) > 1 {
		c.examine()
	}
	if c.ctx.Err() == nil { // else they follow from the stop
		for _, problem := range problems {
			r.report(problem)
		}
	}
	if exit != nil && len(r.clusters) == 1 {
		c.examine() // its specs have nowhere to move to, but the blame is not theirs
	}
	return t.close(ctx, report)
}

func (r *run) commandLine(ctx context.Context, batch []spread.Unit) commandLine {
	l := r.plan.listing
	line := commandLine{procs: r.Parallel, timeout: timeoutOf(ctx), retries: r.Retries, args: r.suite.source.Args}
	if batch[0].Serial {
		line.procs = 1
	} else if r.suite.source.IsBuiltin() {
		line.procs = min(line.procs, len(batch))
	} else if len(r.clusters) > 1 {
		line.procs = min(line.procs, len(specsOf(batch))) // on an older Ginkgo, a unit is a whole container
	}
	if l.report.Config.GracePeriod != nil {
		// Ginkgo waits this long for the spec, and then still has to clean up and report.
		line.grace = r.Grace / 2
	}
	selection := r.plan.selection
	if !r.plan.whole || len(batch) < len(r.plan.units) {
		var names []string
		for _, i := range specsOf(batch) {
			names = append(names, l.specs[i].name)
		}
		// The user's focus would be ORed in. The other filters still tell apart specs of one name.
		selection.Focus = nil
		line.filters = prefixed("--ginkgo.focus=", ginkgo.ExactFocus(l.report.Description, names))
	}
	line.filters = append(line.filters, selection.flags()...)
	return line
}

func (r *run) execute(c *cluster, number int64, line commandLine, t *tally) error {
	server, err := control.Serve(c.ctx, r.suite.source.WorkDir, fmt.Sprint(number), t.serve)
	if err != nil {
		return events.Classify(events.Infrastructure, err)
	}
	defer server.Close()
	env := append(slices.Clone(c.Env), control.Variable+"="+server.Socket())

	// A suite writes its own reports under the same names every time.
	artifacts := r.Dir.Path()
	if number > 1 {
		sub := freeDirectory(artifacts, number)
		artifacts = filepath.Join(artifacts, sub)
		if err := os.Mkdir(artifacts, 0o755); err != nil {
			return events.Classify(events.Infrastructure, err)
		}
		defer os.Remove(artifacts) // if it stays empty
		env = append(env, "ARTIFACTS="+artifacts)
		line.args = redirect(line.args, func(dir string) string { return filepath.Join(dir, sub) })
	}
	if r.plan.listing.upstream() {
		line.args = append(upstreamArgs(line.args, c.Target, artifacts), line.args...)
	}

	log, err := r.log(c, number)
	if err != nil {
		return events.Classify(events.Infrastructure, err)
	}
	defer log.Close()
	transcript := ginkgo.NewTranscript(t, line.procs > 1)
	defer transcript.Close()

	command := line.command(r.suite)
	command.Name, command.Env, command.Output = "the suite", env, tee{log, transcript}
	if line.procs > 1 {
		command.Listening = transcript.Begun()
	}
	return r.supervise(c.ctx, command)
}

func freeDirectory(parent string, number int64) string {
	name := fmt.Sprintf("suite-%03d", number)
	for {
		if _, err := os.Lstat(filepath.Join(parent, name)); err != nil {
			return name
		}
		name += "+" // an earlier run used this directory
	}
}

// log returns the writer for an invocation's whole output. Those of several clusters are kept apart.
func (r *run) log(c *cluster, number int64) (io.WriteCloser, error) {
	if len(r.clusters) == 1 {
		return nopCloser{tee{r.Output}}, nil
	}
	log, path, err := r.Dir.Log(fmt.Sprintf("suite/%03d-%s", number, c.Name))
	r.output.Lock()
	defer r.output.Unlock()
	fmt.Fprintf(tee{r.Output}, "invocation %d, on cluster %s: %s\n", number, c.Name, path)
	return log, err
}

type nopCloser struct{ io.Writer }

func (nopCloser) Close() error { return nil }

// supervise runs a tester so that nothing that it starts outlives it.
func (o RunOptions) supervise(ctx context.Context, command proc.Command) error {
	var strays []string
	command.Leftovers, command.OnStray = proc.KillAll, func(name string) { strays = append(strays, name) }
	err := proc.Run(ctx, command)
	if len(strays) > 0 {
		o.noticef("killed the stray processes that %s left running: %s", command.Name, abridge(strays, maxListed, ", "))
	}
	return err
}

// reconcile returns where the exit status, the report and the plan disagree, and the failures that are no spec's.
func (t *tally) reconcile(exit error, report ginkgo.Report, unreadable error) []error {
	if unreadable != nil {
		if exit == nil {
			return []error{failuref("%w, although it exited with 0", unreadable)}
		}
		return []error{events.Classify(events.ClassOf(exit, events.TestFailure), fmt.Errorf("%w; %w", unreadable, exit))}
	}
	problems := t.nodeFailures
	for _, reason := range report.Reasons {
		if reason == ginkgo.TimeoutReason {
			problems = append(problems, events.Classify(events.TimedOut, errors.New("the suite's own timeout elapsed")))
		} else if t.suiteSkip == "" || !report.Succeeded {
			problems = append(problems, failuref("the suite failed: %s", reason))
		}
	}
	if report.Config.DryRun {
		problems = append(problems, failuref("the suite made a dry run, which tests nothing"))
	}
	if report.Focused {
		problems = append(problems, failuref("focus was left in the source"))
	}
	if ran := report.Stats.SpecsThatWillRun; ran != len(t.records) || len(t.unplanned) > 0 {
		problems = append(problems, failuref("%s", strings.TrimSpace(fmt.Sprintf(
			"the suite chose %s where %d were planned; its names and filters must be the same at every start\n  %s",
			count(ran, "spec"), len(t.records), abridge(prefixed("not planned: ", t.unplanned), maxListed, "\n  ")))))
	}
	failed := slices.ContainsFunc(t.records, func(r *record) bool { return r.final && r.event.Status == events.Failed })
	missing := len(slices.DeleteFunc(slices.Clone(t.records), func(r *record) bool { return r.final }))
	switch {
	case failed && exit == nil:
		problems = append(problems, failuref("the suite exited with 0 although specs failed"))
	case failed || len(problems) > 0:
	case exit != nil:
		problems = append(problems, failuref("no spec failed, yet %w", exit))
	case !report.Succeeded:
		problems = append(problems, failuref("the suite's report says that it failed, although it exited with 0"))
	case missing > 0 && t.suiteSkip == "":
		problems = append(problems, failuref("the suite's report has no result for %d of %s", missing, count(len(t.records), "planned spec")))
	}
	return problems
}
