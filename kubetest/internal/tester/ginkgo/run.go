package ginkgo

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/internal/wire"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/tester/testflag"
)

// Run starts the suite once.
func (s *Suite) Run(ctx context.Context, batch driver.Batch) error {
	if s.listing == nil {
		return s.Entry.Run(ctx, batch)
	}
	scratch, err := os.MkdirTemp(s.WorkDir, "run")
	if err != nil {
		return events.Classify(events.Infrastructure, err)
	}
	defer os.RemoveAll(scratch)
	watched, watchdog := driver.NewWatchdog[*specState](ctx, batch.Timeout)
	line, t := s.commandLine(ctx, batch), newTally(s, batch, watchdog)
	line.report = filepath.Join(scratch, "report.json")
	t.seed = time.Now().Unix() // as Ginkgo would choose it, but known even if the suite is killed
	if flag, given := line.args.Lookup("ginkgo.seed"); given {
		t.seed, _ = strconv.ParseInt(flag.Value, 0, 64) // the dry run took it
	}
	line.more = append(line.more, fmt.Sprint("seed=", t.seed))

	var crashes driver.Crashes
	transcript := NewTranscript(t, line.procs > 1)
	batch.Output = driver.Tee{batch.Output, transcript, &crashes}
	var exit error
	if batch.Cluster.Node != nil {
		exit = s.runOnNode(watched, batch, line)
	} else {
		exit = s.runHere(watched, batch, line, t, transcript, scratch)
	}
	_ = transcript.Close()
	hung := watchdog.Close()
	report, unreadable := ReadReport(line.report, t.reported)
	if len(hung) > 0 && ctx.Err() == nil {
		return t.timedOut(hung)
	}
	if unreadable != nil && ctx.Err() == nil {
		t.blame(crashes.All(), line.procs)
	}
	return t.reconcile(exit, report, unreadable)
}

func (s *Suite) commandLine(ctx context.Context, batch driver.Batch) commandLine {
	l := s.listing
	line := commandLine{procs: batch.Procs, timeout: timeoutOf(ctx), args: s.Args}
	if l.report.Config.GracePeriod != nil {
		// Ginkgo waits this long for the spec, and then still has to clean up and report.
		line.grace = batch.Grace / 2
	} else if line.procs > 1 && s.CLI == "" {
		s.tooOld.Do(func() {
			batch.Recorder.Notice("running one spec at a time: the suite's Ginkgo is older than 2.3; " +
				"put its own ginkgo CLI beside the binary")
		})
		line.procs = 1
	}
	if batch.Timeout > 0 && line.procs > 1 && l.report.Config.GracePeriod != nil {
		// Several processes say nothing of a spec that is running, but in a progress report.
		line.more = append(line.more, "poll-progress-after="+batch.Timeout.String())
	}
	filter := s.filter
	if !batch.Whole {
		var names []string
		for _, i := range batch.Tests {
			names = append(names, l.specs[i].name)
		}
		// The user's focus would be ORed in. The other filters still tell apart specs of one name.
		filter.Focus = nil
		line.filters = prefixed("--ginkgo.focus=", ExactFocus(l.report.Description, names))
	}
	line.filters = append(line.filters, Flags(filter)...)
	if batch.Subdirectory != "" {
		line.args = line.args.Redirect(func(dir string) string { return filepath.Join(dir, batch.Subdirectory) })
	}
	line.args = testflag.Parse(batch.Variables.ExpandAll(line.args.Words()))
	if l.report.Description == E2EDescription {
		line.args = withE2EFlags(line.args, *batch.Cluster, batch.Artifacts)
	}
	return line
}

func (s *Suite) runHere(ctx context.Context, batch driver.Batch, line commandLine, t *tally, transcript *Transcript, scratch string) error {
	server, err := wire.Serve(ctx, s.WorkDir, fmt.Sprint(batch.Number), t.serve)
	if err != nil {
		return events.Classify(events.Infrastructure, err)
	}
	defer server.Close()

	binary := s.Program.Path
	if line.procs > 1 {
		// Ginkgo's usual way to catch a process's output would swallow the panic that ends the process.
		line.more = append(line.more, "output-interceptor-mode=swap")
		if binary, err = s.writeLauncher(scratch, batch.Profiles); err != nil {
			return events.Classify(events.Infrastructure, err)
		}
		defer copyWorkerErrors(batch.Output, scratch)
	} else if batch.Profiles != "" {
		profile := "-test.coverprofile=" + filepath.Join(batch.Profiles, filepath.Base(scratch))
		line.args = slices.Concat(line.args, testflag.Parse([]string{profile}))
	}
	command := line.command(binary, s.CLI)
	command.Name, command.Dir, command.Output = "the suite", s.Program.Dir, batch.Output
	command.Env = append(slices.Clone(batch.Env), control.Variable+"="+server.Socket())
	if line.procs > 1 {
		command.Listening = transcript.Begun()
	} else {
		command.Stdin = batch.Stdin()
	}
	return batch.Supervise(ctx, command)
}

func (s *Suite) runOnNode(ctx context.Context, batch driver.Batch, line commandLine) error {
	return batch.Cluster.Node(ctx, deployers.NodeTest{
		Suite: s.Program.Path, Ginkgo: s.CLI, Procs: line.procs, Settings: line.settings(),
		Args:   append(line.filters, line.args.Words()...),
		Report: line.report, LogDir: filepath.Join(batch.Artifacts, "logs", "node-suite"), Output: batch.Output,
	})
}
