package tester

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/fakesuite"
)

// forest draws a suite whose names collide, are prefixes of one another, and are full of metacharacters.
type forest struct {
	tags    int
	wanted  map[int]bool  // the specs that "!Out" selects
	ordered map[int][]int // the specs of each outermost Ordered container
	serial  map[int]bool
}

type inherited struct {
	ordered         int
	serial, skipped bool
}

func (f *forest) draw(t *rapid.T, depth int, from inherited) (nodes []fakesuite.Node) {
	texts := rapid.SampledFrom([]string{"a", "a b", "b", "", " a", "[x] (y)", "$.*|^", `\E\Q\`, "line\nbreak", "100%s", "é\x00", "[It]"})
	one := func(in int, label string) bool { return rapid.IntRange(1, in).Draw(t, label) == in }
	for range rapid.IntRange(1, 4).Draw(t, "children") {
		f.tags++
		node, own := fakesuite.Node{Text: texts.Draw(t, "text"), Tag: f.tags, Line: rapid.IntRange(1, 2).Draw(t, "line")}, from
		node.Pending = one(10, "pending")
		node.Serial = from.ordered == 0 && one(6, "serial")
		if one(6, "out") {
			node.Labels = []string{"Out"}
		}
		own.serial, own.skipped = own.serial || node.Serial, own.skipped || node.Pending || node.Labels != nil
		if depth < 2 && !one(3, "leaf") {
			if node.Ordered = one(3, "ordered"); node.Ordered && own.ordered == 0 {
				own.ordered = node.Tag
			}
			node.Children = f.draw(t, depth+1, own)
		} else if !own.skipped {
			f.wanted[node.Tag], f.serial[node.Tag] = true, own.serial
			f.ordered[own.ordered] = append(f.ordered[own.ordered], node.Tag)
		}
		nodes = append(nodes, node)
	}
	return nodes
}

func TestEverySelectedSpecRunsExactlyOnce(t *testing.T) {
	// Each check starts a dozen real suites.
	for name, value := range map[string]string{"rapid.checks": "12", "rapid.seed": "1"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			must(t, flag.Set(name, value))
			defer func() { must(t, flag.Set(name, f.DefValue)) }()
		}
	}
	rapid.Check(t, func(rt *rapid.T) {
		f := &forest{tags: 1, wanted: map[int]bool{1: true}, ordered: map[int][]int{}, serial: map[int]bool{}}
		nodes := append(f.draw(rt, 0, inherited{}), fakesuite.Node{Text: "a", Tag: 1})
		tr := newTrial(t, fakesuite.Shape{Specs: nodes, Stream: rapid.Bool().Draw(rt, "stream")})
		shards, options := rapid.IntRange(1, 3).Draw(rt, "shards"), RunOptions{Parallel: rapid.IntRange(1, 2).Draw(rt, "procs")}
		options.Targets, _ = tr.mortals(rapid.IntRange(1, 3).Draw(rt, "clusters"))
		for i := range shards {
			if err := tr.runPlan(t.Context(), tr.plan(Selection{LabelFilter: "!Out"}, Shard{i + 1, shards}), options); err != nil {
				rt.Fatalf("%v\n%s", err, &tr.output)
			}
		}
		if result := tr.result(); len(result.Specs) != len(f.wanted) || result.Count(events.Passed) != len(f.wanted) {
			rt.Fatalf("want %d passes, got %q", len(f.wanted), tr.statuses())
		}
		if err := f.check(tr.file.Trace()); err != nil {
			rt.Fatal(err)
		}
	})
}

func (f *forest) check(trace []fakesuite.Step) error {
	var ran []int
	pids, running := map[int]int{}, map[string][]int{}
	for _, step := range trace {
		if step.Ended {
			running[step.Cluster] = slices.DeleteFunc(running[step.Cluster], func(tag int) bool { return tag == step.Tag })
			continue
		}
		ran, pids[step.Tag], running[step.Cluster] = append(ran, step.Tag), step.PID, append(running[step.Cluster], step.Tag)
		if now := running[step.Cluster]; len(now) > 1 && slices.ContainsFunc(now, func(tag int) bool { return f.serial[tag] }) {
			return fmt.Errorf("a Serial spec is among %v on %s", now, step.Cluster)
		}
	}
	if want := slices.Sorted(maps.Keys(f.wanted)); !slices.Equal(slices.Sorted(slices.Values(ran)), want) {
		return fmt.Errorf("ran %v, want %v", ran, want)
	}
	for container, tags := range f.ordered {
		if container != 0 && slices.ContainsFunc(tags, func(tag int) bool { return pids[tag] != pids[tags[0]] }) {
			return fmt.Errorf("the Ordered specs %v were split", tags)
		}
	}
	return nil
}

func TestNamesThatOverflowACommandLineRunExactly(t *testing.T) {
	t.Parallel()
	var nodes []fakesuite.Node
	var names []string
	for i := range 340 {
		nodes = append(nodes, fakesuite.Node{Text: fmt.Sprintf("%d %s", i, strings.Repeat("[]", 500)), Line: i})
		if i%10 > 0 {
			names = append(names, nodes[i].Text)
		}
	}
	tr := newTrial(t, fakesuite.Shape{Specs: nodes})
	plan := tr.plan(Selection{Names: names}, Shard{})
	must(t, tr.runPlan(t.Context(), plan, RunOptions{}))
	if ran := tr.file.Begun(); !slices.Equal(slices.Sorted(slices.Values(ran)), slices.Sorted(slices.Values(names))) {
		t.Errorf("%d specs ran, want the %d named", len(ran), len(names))
	}
	if n := plan.batches.Load(); n != 2 {
		t.Errorf("the suite was started %d times, want 2", n)
	}
}
