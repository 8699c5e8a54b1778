package cli

import (
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// selection checks the flags that choose tests, and reads the files that they name. It returns the rest of --test_args.
func (a App) selection(f *runFlags, tests *job.Tests, p *problems) (args []string) {
	selection, args, faults := tester.SplitArgs(tester.Selection{Focus: f.focus, Skip: f.skip, LabelFilter: f.labelFilter}, f.suiteArgs())
	p.add(faults...)
	p.add(selection.Check()...)
	var err error
	tests.Shard, err = tester.ParseShard(f.shard, a.getenv)
	p.add(err)
	switch {
	case f.specsFile != "" && f.rerunFailed != "":
		p.addf("--specs-file and --rerun-failed both name the tests to run; drop one")
	case f.specsFile != "":
		selection.Names, err = tester.ReadSpecsFile(absolute(f.specsFile))
		p.add(err)
	case f.rerunFailed != "":
		result := earlierResult("rerun-failed", f.rerunFailed, p)
		for _, problem := range result.Problems {
			if problem.Incomplete {
				p.addf("--rerun-failed cannot tell what did not run: %s; complete the shards first, or name one of them", problem.Message)
			}
		}
		selection.Failed = tester.Failures(result, f.variant)
		if len(selection.Failed) == 0 && !neverTested(result, f.variant) {
			tests.Nothing = "nothing to rerun: no spec failed or was left unrun in " + f.rerunFailed
		}
	}
	var earlier []events.Result
	for _, dir := range f.timings {
		earlier = append(earlier, earlierResult("timings", dir, p))
	}
	tests.Selection, tests.Timings = selection, tester.TimingsOf(earlier...)
	return args
}

func (f *selectionFlags) suiteArgs() []string { return strings.Fields(strings.Join(f.testArgs, " ")) }

// neverTested reports whether a variant failed before it knew its tests, so that all of them are to run again.
func neverTested(result events.Result, variant string) bool {
	failed := slices.ContainsFunc(result.Variants, func(v events.Variant) bool { return v.Name == variant && v.Verdict != events.VerdictPassed })
	return failed && !slices.ContainsFunc(result.Specs, func(test events.Test) bool { return test.Variant == variant })
}

// earlierResult reads a run directory, or a directory of shards.
func earlierResult(flag, dir string, p *problems) events.Result {
	result, err := rundir.LastTests(absolute(dir))
	if err != nil {
		p.addf("--%s: %w", flag, err)
	}
	return result
}
