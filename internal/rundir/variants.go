package rundir

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
)

// VariantDir returns the directory for the run of one variant of this run's matrix.
func (d *Dir) VariantDir(variant string) string {
	name := strings.Replace(variant, "=", "-", 1)
	_, value, _ := strings.Cut(variant, "=")
	safe := unsafeInName.ReplaceAllString(name, "-")
	if safe != name || len(name) > 80 || value != strings.ToLower(value) || strings.HasPrefix(name, ".") {
		// The hash keeps apart the names that become alike, also on a file system that ignores case.
		sum := sha256.Sum256([]byte(variant))
		name = fmt.Sprintf("%s-%x", strings.Trim(safe[:min(len(safe), 80)], "-."), sum[:3])
	}
	return d.join(path.Join(variantsDir, name))
}

// MergeVariants takes the runs of the variants in Run.Matrix into this one. A variant that left no
// run is a failure, which errs may explain. The variants' JUnit files get the suffix ".merged",
// since this run's own now have their cases.
func (d *Dir) MergeVariants(errs map[string]error) {
	var results []events.Result
	var all []part
	own := d.Result()
	for _, variant := range own.Run.Matrix {
		p, err := d.variantPart(variant, own.Started)
		if err != nil {
			message := "the variant did not run: " + cmp.Or(errs[variant], err).Error()
			problem := events.Problem{Class: events.ClassOf(errs[variant], events.Infrastructure), Variant: variant, Message: message}
			results = append(results, failedResult(problem, time.Now()))
			continue
		}
		p.Shard = nil // so that an empty shard fails as it does without a matrix
		results, all = append(results, p.published()), append(all, p)
	}
	for _, e := range events.Combine(results) {
		d.Emit(e)
	}
	coverage, err := readCoverage(coverageFiles(all))
	d.fail(cmp.Or(err, coverage.write(d.join(CoverageFile))))
	d.fail(d.shelveVariantJUnit())
}

// variantPart returns the variant's last command. Those before this run began are in the record already.
func (d *Dir) variantPart(variant string, since time.Time) (part, error) {
	dir, err := resolve(d.VariantDir(variant))
	if err != nil {
		return part{}, err
	}
	commands, err := readCommands(dir)
	if err != nil {
		return part{}, err
	}
	last := commands[len(commands)-1]
	if last.Started.Before(since) {
		return part{}, fmt.Errorf("%s holds only an earlier run", dir)
	}
	last.Run.Variant, last.Variants = variant, []events.Variant{{Name: variant}}
	return part{Result: last, dir: dir}, nil
}

func (d *Dir) shelveVariantJUnit() (err error) {
	names, _ := listFiles(context.Background(), d.path, variantsDir, d.mayEnter) // a dashboard cannot read more than we
	for _, name := range names {
		if isJUnit(d.join(name)) { // it may replace that of an earlier command, which the record has
			err = errors.Join(err, move(d.join(name), d.join(name)+".merged"))
		}
	}
	return err
}

// checkVariants names the variants of a matrix that no part ran, and those whose shards were all empty.
func checkVariants(parts []part, matrix []string) (problems []events.Problem) {
	ran := map[string]bool{}
	for _, p := range parts {
		if p.Run.Variant != "" && p.Run.Tests {
			ran[p.Run.Variant] = ran[p.Run.Variant] || p.Shard == nil || p.published().Verdict != events.VerdictPassed ||
				p.Count(events.Passed)+p.Count(events.Flaky) > 0
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ran)) {
		if !ran[name] {
			problems = append(problems, events.Problem{Class: events.TestFailure, Variant: name, Message: "no test ran in any shard"})
		}
	}
	for _, name := range matrix {
		if !slices.ContainsFunc(parts, func(p part) bool {
			return slices.ContainsFunc(p.Variants, func(v events.Variant) bool { return v.Name == name })
		}) {
			absent := events.Problem{Class: events.TestFailure, Variant: name, Message: "the variant is in no report", Incomplete: true}
			problems = append(problems, absent)
		}
	}
	return problems
}

// failedResult is a run that has nothing but a problem.
func failedResult(problem events.Problem, at time.Time) events.Result {
	r := events.Result{Verdict: string(problem.Class), Problems: []events.Problem{problem}, Started: at}
	if problem.Variant != "" {
		r.Run.Variant = problem.Variant
		r.Variants = []events.Variant{{Name: problem.Variant}}
	}
	return r
}
