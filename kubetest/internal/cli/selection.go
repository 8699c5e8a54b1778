package cli

import (
	"errors"
	"io/fs"
	"strings"

	"github.com/kubetest/kubetest/artifacts"
	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/run"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// parse checks the flags that choose a suite and its specs, and reads the files that they name.
func (f *selectionFlags) parse(a App, p *problems) *run.Suite {
	source, err := tester.ParseSuite(expandHome(f.suite))
	p.add(err)
	selection, args, faults := tester.SplitArgs(tester.Selection{Focus: f.focus, Skip: f.skip, LabelFilter: f.labelFilter}, strings.Fields(f.testArgs))
	p.add(faults...)
	p.add(selection.Check()...)
	source.Args = args
	suite := &run.Suite{Source: source, Selection: selection}

	suite.Shard, err = tester.ParseShard(f.shard, a.getenv)
	p.add(err)
	switch {
	case f.specsFile != "" && f.rerunFailed != "":
		p.addf("--specs-file and --rerun-failed both name the specs to run; drop one")
	case f.specsFile != "":
		suite.Selection.Names, err = tester.ReadSpecsFile(absolute(f.specsFile))
		p.add(err)
	case f.rerunFailed != "":
		result := earlierResult("rerun-failed", f.rerunFailed, p)
		for _, problem := range result.Problems {
			if problem.Incomplete {
				p.addf("--rerun-failed cannot tell what did not run: %s; complete the shards first, or name one of them", problem.Message)
			}
		}
		suite.Selection.Names = tester.FailedSpecs(result)
		if len(suite.Selection.Names) == 0 {
			suite.Nothing = "nothing to rerun: no spec failed or was left unrun in " + f.rerunFailed
		}
	}
	var earlier []events.Result
	for _, dir := range f.timings {
		earlier = append(earlier, earlierResult("timings", dir, p))
	}
	suite.Timings = tester.TimingsOf(earlier...)
	return suite
}

// earlierResult reads a run directory, or a directory of shards.
func earlierResult(flag, dir string, p *problems) events.Result {
	dir = absolute(dir)
	result, err := artifacts.ReadResult(artifacts.LastTestRun(dir))
	if errors.Is(err, fs.ErrNotExist) {
		if merged, mergeErr := artifacts.Merge([]string{dir}); mergeErr == nil {
			var fold events.Fold
			for _, event := range merged {
				fold.Add(event)
			}
			return fold.Result()
		}
	}
	if err != nil {
		p.addf("--%s: %w", flag, err)
	}
	return result
}
