package artifacts

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
)

// Merge returns the events of one run that stands for all the runs in dirs, from
// Run to End, to be emitted into a new Dir. Each of dirs is a run directory or
// holds some. What keeps them from being one whole run, such as a missing
// shard, becomes a Problem. Logs are named by absolute paths, so Emit copies them.
func Merge(dirs []string) ([]events.Event, error) {
	parts, err := findParts(dirs)
	if err != nil {
		return nil, err
	}
	first := parts[0].Result
	run := events.Run{Schema: events.Schema, ID: mergedID, Version: first.Run.Version, Args: []string{"kubetest", "report"}}
	for _, dir := range dirs {
		dir, _ = resolve(dir) // it worked in findParts
		run.Args = append(run.Args, dir)
	}
	start, end := first.Started, first.Started
	var body []events.Event
	for _, p := range parts {
		run.Tests = run.Tests || p.Run.Tests
		if run.Rerun == nil {
			run.Rerun = p.Run.Rerun
		}
		start = slices.MinFunc([]time.Time{start, p.Started}, time.Time.Compare)
		end = slices.MaxFunc([]time.Time{end, p.ended()}, time.Time.Compare)
	}
	specs := specMerger{latest: map[string]events.Test{}}
	for _, p := range parts {
		body = append(body, specs.add(p)...)
		body = append(body, p.events(len(parts) > 1)...)
	}
	for _, message := range checkShards(parts) {
		body = append(body, events.Event{Time: end, Problem: &events.Problem{Class: events.TestFailure, Message: message, Incomplete: true}})
	}
	return slices.Concat([]events.Event{{Time: start, Run: &run}}, body, []events.Event{{Time: end, End: &events.End{}}}), nil
}

// mergedID is the Run.ID of a merged report.
const mergedID = "merged"

// part is one of the runs being merged.
type part struct {
	events.Result
	dir   string // absolute
	label string // unique among the parts
}

func (p part) merged() bool { return p.Run.ID == mergedID }

// mergedFrom reports whether p is a merged report of runs in or around dir.
func (p part) mergedFrom(dir string) bool {
	return p.merged() && slices.ContainsFunc(p.Run.Args, func(input string) bool { return within(input, dir) || within(dir, input) })
}

func (p part) ended() time.Time { return after(p.Started, p.Seconds) }

func after(t time.Time, seconds float64) time.Time {
	return t.Add(time.Duration(seconds*1000+0.5) * time.Millisecond)
}

// log returns the absolute path of a log, if it lies in the part's directory.
// The directory may have come from anywhere, and must not make us publish other files.
func (p part) log(relative string) string {
	if relative == "" || !filepath.IsLocal(relative) {
		return ""
	}
	path, err := filepath.EvalSymlinks(filepath.Join(p.dir, relative))
	if err != nil || !within(p.dir, path) {
		return ""
	}
	return path
}

func (p part) qualify(cluster string) string {
	if cluster == "" {
		return p.label
	}
	return p.label + "/" + cluster
}

// events returns all but the part's specs.
func (p part) events(several bool) (all []events.Event) {
	prefix := ""
	if several {
		prefix = p.label + ": "
	}
	for _, step := range p.Steps {
		if several {
			step.Cluster = p.qualify(step.Cluster)
		}
		if step.NoneRan && p.Shard != nil {
			step.Status, step.Class = events.Skipped, "" // the merged verdict still needs a spec that passed
		}
		step.Log = p.log(step.Log)
		all = append(all,
			events.Event{Time: cmp.Or(step.Started, p.Started), Step: &events.Step{Name: step.Name, Cluster: step.Cluster, Status: events.Running}},
			events.Event{Time: after(cmp.Or(step.Started, p.Started), step.Seconds), Step: &step})
	}
	at := p.ended()
	for _, cluster := range p.Clusters {
		all = append(all, events.Event{Time: at, Cluster: &cluster})
	}
	for _, notice := range p.Notices {
		all = append(all, events.Event{Time: at, Notice: prefix + notice})
	}
	for _, problem := range p.Problems {
		problem.Message = prefix + problem.Message
		all = append(all, events.Event{Time: at, Problem: &problem})
	}
	if len(p.Metadata) > 0 {
		all = append(all, events.Event{Time: at, Metadata: maps.Clone(p.Metadata)})
	}
	return all
}

// specMerger makes each further run of a spec another attempt, so that the
// worst one counts and the failure rate covers them all.
type specMerger struct {
	latest map[string]events.Test
}

func (m *specMerger) add(p part) []events.Event {
	if len(p.Specs) == 0 {
		return nil
	}
	plan := &events.Plan{Suite: p.Suite}
	all := []events.Event{{Time: p.Started, Plan: plan}}
	occurrences := map[string]int{}
	for _, spec := range p.Specs {
		// An ID means something within one selection only; across runs a spec is known by its name.
		occurrences[spec.Name]++
		key := fmt.Sprintf("%q %q %d", p.Suite, spec.Name, occurrences[spec.Name])
		if p.Shard != nil {
			key = p.Shard.Digest + " " + spec.ID
		}
		previous, seen := m.latest[key]
		spec.ID, spec.Attempt = previous.ID, previous.Attempt+1
		if !seen {
			spec.ID, spec.Attempt = fmt.Sprintf("merged-%d", len(m.latest)+1), 0
			plan.Specs = append(plan.Specs, events.Test{ID: spec.ID, Name: spec.Name, Labels: spec.Labels, Owner: spec.Owner, Location: spec.Location})
		}
		spec.Cluster, spec.Log = p.qualify(spec.Cluster), p.log(spec.Log)
		for _, attempt := range attempts(spec) {
			all = append(all, events.Event{Time: p.ended(), Spec: &attempt})
			m.latest[key] = attempt
		}
	}
	return all
}

// attempts undoes the summing up of a repeated spec: it returns the spec, then
// bare attempts that add up to its Runs and Failures.
func attempts(spec events.Test) []events.Test {
	const mostRuns = 1_000_000
	runs, failures := min(spec.Runs, mostRuns), spec.Failures
	spec.Runs, spec.Failures = 0, 0
	if spec.Status != events.NotRun && spec.Status != events.Skipped {
		runs--
	}
	if spec.Status == events.Failed || spec.Status == events.Flaky {
		failures--
	}
	all := []events.Test{spec}
	for i := range runs {
		bare := events.Test{ID: spec.ID, Name: spec.Name, Attempt: spec.Attempt + 1 + i, Status: events.Passed}
		if i < failures {
			bare.Status = events.Flaky // counts as a failure, and never outranks the real attempt
		}
		all = append(all, bare)
	}
	return all
}
