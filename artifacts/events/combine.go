package events

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Combine returns the events, without Run and End, of one run that stands for all of results.
// A test that several of them ran in one variant gets an attempt from each, so the worst counts.
func Combine(results []Result) []Event {
	var all []Event
	var variants []string
	byVariant := map[string][]Result{}
	tests := testCombiner{attempts: map[testIdentity]Test{}, taken: map[Key]bool{}}
	for _, r := range WithVariants(results) {
		all = append(append(all, tests.add(r.detached())...), r.eventsBesideTests()...)
		for _, variant := range r.Variants {
			if byVariant[variant.Name] == nil {
				variants = append(variants, variant.Name)
			}
			byVariant[variant.Name] = append(byVariant[variant.Name], r)
		}
	}
	for _, name := range variants {
		all = append(all, Event{Time: byVariant[name][0].Ended(), Variant: new(summarise(name, byVariant[name]))})
	}
	return all
}

// sum is the result of the commands on one cluster.
func sum(commands []Result) Result {
	first, last := commands[0], commands[len(commands)-1]
	run := last.Run
	run.Variant = "" // each command has put its own on what it did
	for _, r := range commands {
		if r.Run.Tests {
			run.Tests, run.Rerun = true, r.Run.Rerun
		}
	}
	var all command
	all.add(Event{Time: first.Started, Run: &run})
	for _, e := range Combine(commands) {
		all.add(e)
	}
	all.add(Event{Time: last.Ended(), End: &End{}}) // a command that did not finish has a problem that says so
	total := all.judged()
	total.Finished, total.Run.Variant = last.Finished, last.Run.Variant
	total.Images = imagesOfCommands(commands)
	for _, r := range commands {
		total.Commands = append(total.Commands, Command{r.Run.Args, r.ExitCode, r.Started, r.Seconds})
		if r.Run.Tests {
			total.Shard = r.Shard
		}
	}
	return total
}

func (r Result) eventsBesideTests() (all []Event) {
	for _, step := range r.Steps {
		started := cmp.Or(step.Started, r.Started)
		all = append(all,
			Event{Time: started, Step: &Step{Name: step.Name, Variant: step.Variant, Cluster: step.Cluster, Status: Running}},
			Event{Time: after(started, step.Seconds), Step: &step})
	}
	at := r.Ended()
	for _, cluster := range r.Clusters {
		all = append(all, Event{Time: at, Cluster: &cluster})
	}
	for _, notice := range r.Notices {
		all = append(all, Event{Time: at, Notice: notice})
	}
	for _, problem := range r.Problems {
		all = append(all, Event{Time: at, Problem: &problem})
	}
	if !r.Simulation.Empty() {
		all = append(all, Event{Time: at, Simulation: &r.Simulation})
	}
	if len(r.Images) > 0 {
		all = append(all, Event{Time: at, Images: r.Images})
	}
	if len(r.Metadata) > 0 {
		all = append(all, Event{Time: at, Metadata: maps.Clone(r.Metadata)})
	}
	return all
}

// testIdentity knows a test across runs. An ID means something within one
// selection only, so it tells namesakes apart among shards, and their order elsewhere.
type testIdentity struct {
	key         Key
	suite, name string
	occurrence  int
}

type testCombiner struct {
	attempts map[testIdentity]Test // the latest of each test
	taken    map[Key]bool
}

func (c *testCombiner) add(r Result) []Event {
	if len(r.Specs) == 0 {
		return nil
	}
	plan := &Plan{}
	all := []Event{{Time: r.Started, Plan: &Plan{Suite: r.Suite, Specs: []Test{}}}, {Time: r.Started, Plan: plan}}
	occurrences := map[testIdentity]int{}
	for _, test := range slices.Concat(r.Specs, r.Groups) {
		identity := testIdentity{key: test.Key(), suite: test.Suite, name: test.Name}
		if r.Shard == nil {
			identity.key.ID = ""
			occurrences[identity]++
			identity.occurrence = occurrences[identity]
		}
		if previous, seen := c.attempts[identity]; seen {
			test.ID, test.Attempt = previous.ID, previous.Attempt+1
		} else {
			if test.Attempt = 0; c.taken[test.Key()] {
				test.ID = fmt.Sprintf("%s+%d", test.ID, len(c.taken))
			}
			c.taken[test.Key()] = true
			plan.Specs = append(plan.Specs, Test{
				ID: test.ID, Variant: test.Variant, Step: test.Step, Package: test.Package, Name: test.Name,
				Suite: test.Suite, Labels: test.Labels, Owner: test.Owner, Location: test.Location,
			})
		}
		c.attempts[identity] = test
		all = append(all, Event{Time: r.Ended(), Spec: &test})
	}
	return all
}

// WithVariants returns copies of the results in which everything names its variant. Where runs
// without one tested different versions or deployers, the difference becomes their variant, so
// that a test that fails on one of them is not taken for a flake.
func WithVariants(results []Result) []Result {
	deployments, versions := map[string]bool{}, map[string]bool{}
	matrix := false
	for _, r := range results {
		if matrix = matrix || len(r.Variants) > 0; r.Run.Tests {
			deployments[r.deployment()], versions[r.version()] = true, true
		}
	}
	delete(deployments, "")
	delete(versions, "")
	results = slices.Clone(results)
	for i, r := range results {
		var values []string
		if len(deployments) > 1 && r.deployment() != "" {
			values = append(values, "deployment="+r.deployment())
		}
		if len(versions) > 1 && r.version() != "" {
			values = append(values, "extract="+r.version())
		}
		if matrix && r.Run.Tests && values == nil { // its tests need a column of the grid too
			values = []string{"default"}
		}
		if len(r.Variants) == 0 && len(values) > 0 && (r.Run.Tests || r.ExitCode != 0) {
			r.Run.Variant = strings.Join(values, ",")
			r.Variants = []Variant{summarise(r.Run.Variant, []Result{r})}
		}
		r.Specs = stamp(r.Specs, r.Run.Variant, func(t *Test) *string { return &t.Variant })
		r.Steps = stamp(r.Steps, r.Run.Variant, func(s *Step) *string { return &s.Variant })
		r.Groups = stamp(r.Groups, r.Run.Variant, func(t *Test) *string { return &t.Variant })
		r.Clusters = stamp(r.Clusters, r.Run.Variant, func(c *Cluster) *string { return &c.Variant })
		r.Problems = stamp(r.Problems, r.Run.Variant, func(p *Problem) *string { return &p.Variant })
		simulation := r.Simulation
		r.Simulation = Simulation{}
		r.Simulation.add(simulation, r.Run.Variant)
		results[i] = r
	}
	return results
}

// stamp returns a copy of items in which those without a variant have this one.
func stamp[T any](items []T, variant string, field func(*T) *string) []T {
	items = slices.Clone(items)
	for i := range items {
		own := field(&items[i])
		*own = cmp.Or(*own, variant)
	}
	return items
}

func (r Result) deployment() string {
	if len(r.Clusters) == 0 {
		return ""
	}
	return r.Clusters[0].Deployment
}

func (r Result) serverVersion() string {
	for _, cluster := range r.Clusters {
		if cluster.ServerVersion != "" {
			return cluster.ServerVersion
		}
	}
	return r.Metadata["server-version"]
}

// version is that of the API server, or the one that was asked for if none came up.
func (r Result) version() string { return cmp.Or(r.serverVersion(), r.Metadata["job-version"]) }

// summarise says how a variant fared in the runs that had it.
func summarise(name string, runs []Result) Variant {
	v := Variant{Name: name}
	var worst Class
	tested := false
	for _, r := range runs {
		own := Variant{Verdict: r.Verdict, ServerVersion: r.serverVersion(), Untested: r.whyUntested()}
		if i := slices.IndexFunc(r.Variants, func(known Variant) bool { return known.Name == name }); i >= 0 && r.Run.Variant != name {
			own = r.Variants[i] // r is a merged report
		}
		if Class(own.Verdict).rank() > worst.rank() {
			worst = Class(own.Verdict)
		}
		v.ServerVersion, v.Untested = cmp.Or(own.ServerVersion, v.ServerVersion), cmp.Or(v.Untested, own.Untested)
		tested = tested || slices.ContainsFunc(r.Specs, func(t Test) bool { return t.Variant == name && t.Status != NotRun })
	}
	if v.Verdict = cmp.Or(string(worst), VerdictPassed); tested {
		v.Untested = ""
	}
	return v
}

func (r Result) whyUntested() string {
	for _, step := range r.Steps {
		if step.Status == Failed {
			return step.Name + " failed"
		}
	}
	if len(r.Problems) > 0 {
		why, _, _ := strings.Cut(r.Problems[0].Message, "\n")
		return why
	}
	return ""
}
