package resolve

import (
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// selectTests hands the settings about tests to the job and its suites.
func (r *resolver) selectTests() {
	j := &r.job
	j.Tests = job.Tests{
		Parallel: int(r.Parallel.Value), Retries: r.Retries.Value, Repeat: r.Repeat.Value,
		UntilItFails: r.UntilItFails.Value, Fresh: r.Fresh.Value, Timeout: r.TestTimeout.Value, Cover: r.Cover.Value,
	}
	if !slices.ContainsFunc(j.Steps, func(s job.Step) bool { return isTest(s) && steps.IsKind(s.Action) }) {
		return
	}
	args := r.selection()
	for i, s := range j.Steps {
		if suite, ok := s.Action.(*steps.Suite); ok {
			own := *suite
			own.Tags, own.Args = slices.Concat(suite.Tags, r.Tags.Value), slices.Concat(suite.Args, args)
			own.Race, own.Cover = r.Race.Value, r.Cover.Value
			j.Steps[i].Action = &own
		}
	}
}

// checkSelection reports the settings about tests that would reach nothing.
func (r *resolver) checkSelection() {
	if r.dialect.ChecksSelection || slices.ContainsFunc(r.job.Steps, isSuite) {
		return
	}
	// The file's commands are selected by name.
	named := slices.ContainsFunc(r.job.Steps, func(s job.Step) bool {
		return isTest(s) && s.Origin != "" && s.Origin != config.TestCmdOrigin
	})
	for _, e := range r.Entries() {
		switch {
		case !e.Is(config.ImpliesTest) || !e.Says():
		case !r.Tests():
			r.notice("--%s has no effect without --test", e.Flag)
		case e.Flag == "cover" && (len(r.job.Images) > 0 || slices.ContainsFunc(r.job.SetUp, isApply)): // it is for their pods
		case e.Is(config.SuiteOnly), e.Is(config.Filter) && !named:
			r.problems.Addf("--%s is for suites and would not reach a command; "+
				"use --suite, or give the command arguments of its own", e.Flag)
		}
	}
}

func isApply(s job.Step) bool {
	_, is := s.Action.(*steps.Apply)
	return is
}

// selection checks the settings that choose tests, and reads the files that they name. It returns the rest of --test_args.
func (r *resolver) selection() (args []string) {
	tests := &r.job.Tests
	filters := tester.Selection{Focus: r.Focus.Value, Skip: r.Skip.Value, LabelFilter: r.LabelFilter.Value}
	selection, args, faults := tester.SplitArgs(filters, suiteArgs(r.Document))
	r.problems.Add(faults...)
	r.problems.Add(selection.Check()...)
	var err error
	tests.Shard, err = tester.ParseShard(r.Shard.Value, r.request.getenv)
	r.problems.Add(err)
	switch file, failedRun := r.SpecsFile.Value, r.RerunFailed.Value; {
	case file != "" && failedRun != "":
		r.problems.Addf("--specs-file and --rerun-failed both name the tests to run; drop one")
	case file != "":
		selection.Names, err = tester.ReadSpecsFile(config.Absolute(file))
		r.problems.Add(err)
	case failedRun != "":
		result := r.earlierResult("rerun-failed", failedRun)
		for _, problem := range result.Problems {
			if problem.Incomplete {
				r.problems.Addf("--rerun-failed cannot tell what did not run: %s; "+
					"complete the shards first, or name one of them", problem.Message)
			}
		}
		selection.Failed = tester.Failures(result, r.Variant.Value)
		if len(selection.Failed) == 0 && !neverTested(result, r.Variant.Value) {
			tests.Nothing = "nothing to rerun: no spec failed or was left unrun in " + failedRun
		}
	}
	var earlier []events.Result
	for _, dir := range r.Timings.Value {
		if dir != "" {
			earlier = append(earlier, r.earlierResult("timings", dir))
		}
	}
	tests.Selection, tests.Timings = selection, tester.TimingsOf(earlier...)
	return args
}

func suiteArgs(d *config.Document) []string {
	return strings.Fields(strings.Join(d.TestArgs.Value, " "))
}

// neverTested reports whether a variant failed before it knew its tests, so that all of them are to run again.
func neverTested(result events.Result, variant string) bool {
	failed := slices.ContainsFunc(result.Variants, func(v events.Variant) bool {
		return v.Name == variant && v.Verdict != events.VerdictPassed
	})
	return failed && !slices.ContainsFunc(result.Specs, func(test events.Test) bool { return test.Variant == variant })
}

// earlierResult reads a run directory, or a directory of shards.
func (r *resolver) earlierResult(flag, dir string) events.Result {
	result, err := rundir.LastTests(config.Absolute(dir))
	if err != nil {
		r.problems.Addf("--%s: %w", flag, err)
	}
	return result
}
