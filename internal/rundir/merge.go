package rundir

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
)

// mergedID is the Run.ID of a report that Merge made.
const mergedID = "merged"

// Report merges the runs in dirs into a new run directory at out, and returns the result and the directory's path.
// An error in finding or reading the runs is classed as wrong usage.
func Report(ctx context.Context, dirs []string, out string, options Options) (events.Result, string, error) {
	parts, err := findParts(dirs)
	if err != nil {
		return events.Result{}, "", events.Classify(events.Usage, err)
	}
	merged := mergeParts(parts, dirs)
	coverage, err := readCoverage(coverageFiles(parts))
	if err != nil {
		return events.Result{}, "", events.Classify(events.Usage, err)
	}
	d, err := Claim(ctx, out, options)
	if err != nil {
		return events.Result{}, "", err
	}
	for _, e := range merged {
		d.Emit(e)
	}
	err = errors.Join(coverage.write(d.join(CoverageFile)), d.WriteReports(), d.Close())
	return d.Result(), d.path, err
}

// Merge returns the events of one run that stands for all the runs in dirs, from
// Run to End, to be emitted into a new Dir. Each of dirs is a run directory or
// holds some. What keeps them from being one whole run, such as a missing
// shard, becomes a Problem. Files are named by absolute paths, so Emit copies them.
func Merge(dirs []string) ([]events.Event, error) {
	parts, err := findParts(dirs)
	if err != nil {
		return nil, err
	}
	return mergeParts(parts, dirs), nil
}

func mergeParts(parts []part, dirs []string) []events.Event {
	run := events.Run{Schema: events.Schema, ID: mergedID, Version: parts[0].Run.Version, Args: []string{"kubetest", "report"}}
	for _, dir := range dirs {
		dir, _ = resolve(dir) // it worked in findParts
		run.Args = append(run.Args, dir)
	}
	start, end := parts[0].Started, parts[0].Started
	for _, p := range parts {
		run.Tests, run.Merged = run.Tests || p.Run.Tests, append(run.Merged, p.sources()...)
		if run.Rerun == nil {
			run.Rerun = p.Run.Rerun
		}
		for _, variant := range p.Run.Matrix {
			if !slices.Contains(run.Matrix, variant) {
				run.Matrix = append(run.Matrix, variant)
			}
		}
		if p.Started.Before(start) {
			start = p.Started
		}
		if p.Ended().After(end) {
			end = p.Ended()
		}
	}
	parts = withVariants(parts)
	results := publishedResults(parts)
	for _, problem := range slices.Concat(checkVariants(parts, run.Matrix), checkShards(parts)) {
		results = append(results, failedResult(problem, end))
	}
	return slices.Concat([]events.Event{{Time: start, Run: &run}}, events.Combine(results), []events.Event{{Time: end, End: &events.End{}}})
}

func withVariants(parts []part) []part {
	results := make([]events.Result, len(parts))
	for i, p := range parts {
		results[i] = p.Result
	}
	parts = slices.Clone(parts)
	for i, r := range events.WithVariants(results) {
		parts[i].Result = r
	}
	return parts
}

// publishedResults returns the results of parts as another directory shows them: with absolute
// paths, and with the name of their run where the variant does not say which it was.
func publishedResults(parts []part) (results []events.Result) {
	for _, p := range parts {
		if !slices.ContainsFunc(parts, func(other part) bool { return other.dir != p.dir && other.Run.Variant == p.Run.Variant }) {
			p.label = ""
		}
		results = append(results, p.published())
	}
	return results
}

func (p part) published() events.Result {
	r := p.Result
	r.Steps, r.Specs, r.Groups = slices.Clone(r.Steps), slices.Clone(r.Specs), slices.Clone(r.Groups)
	r.Notices, r.Problems = slices.Clone(r.Notices), slices.Clone(r.Problems)
	for i := range r.Steps {
		step := &r.Steps[i]
		step.Cluster = p.qualify("/", step.Cluster)
		renamer(p.file).step(step)
		if step.NoneRan && p.Shard != nil {
			step.Status, step.Class = events.Skipped, "" // the merged verdict still needs a spec that passed
		}
	}
	if r.Verdict == string(events.TestFailure) && len(r.Problems)+r.Count(events.Failed) == 0 &&
		!slices.ContainsFunc(r.Steps, func(step events.Step) bool { return step.Status == events.Failed }) {
		r.Verdict = events.VerdictPassed
	}
	for i := range r.Specs {
		test := &r.Specs[i]
		test.Cluster = p.qualify("/", test.Cluster)
		renamer(p.file).test(test)
		test.ID, test.InJUnit = strings.TrimPrefix(test.ID, events.FromJUnit), false // the tester's file is not copied
	}
	for i := range r.Groups {
		r.Groups[i].Files, r.Groups[i].Evidence = nil, nil
		renamer(p.file).test(&r.Groups[i])
	}
	for i := range r.Notices {
		if r.Notices[i] = p.qualify(": ", r.Notices[i]); r.Run.Variant != "" {
			r.Notices[i] = r.Run.Variant + ": " + r.Notices[i]
		}
	}
	for i := range r.Problems {
		r.Problems[i].Message = p.qualify(": ", r.Problems[i].Message)
	}
	return r
}

func (p part) qualify(separator, text string) string {
	if p.label == "" || text == "" {
		return p.label + text
	}
	return p.label + separator + text
}

// file returns the absolute path of a file, if it lies in the part's directory.
// The directory may have come from anywhere, and must not make us publish other files.
func (p part) file(relative string) string {
	if relative == "" || !filepath.IsLocal(relative) {
		return ""
	}
	path, err := filepath.EvalSymlinks(filepath.Join(p.dir, relative))
	if err != nil || !within(p.dir, path) {
		return ""
	}
	return path
}
