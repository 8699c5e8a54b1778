package tester

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/ginkgo"
	"github.com/kubetest/kubetest/testutil/fakesuite"
)

var shop = fakesuite.Shape{Specs: []fakesuite.Node{
	{Text: "Pods", Labels: []string{"sig-node"}, Children: []fakesuite.Node{
		{Text: "start [Conformance]", Labels: []string{"Conformance"}}, {Text: "pass a  smoke test", Labels: []string{"Slow"}},
	}},
	{Text: "Jobs end"}, {Text: "Later", Pending: true},
}}

func namesOf(plan *Plan) (names []string) {
	for _, spec := range plan.Specs {
		names = append(names, spec.Name)
	}
	return names
}

func TestABadSelectionIsRefusedWithAWayOut(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, shop)
	for _, c := range []struct {
		selection Selection
		class     events.Class
		want      string
	}{
		{Selection{Focus: []string{"[Conformance]"}}, events.Usage, `it matches 4 of 4 specs, and the corrected form 1; write --focus='\[Conformance\]'`},
		{Selection{Skip: []string{"^Pods"}}, events.Usage, "is anchored"},
		{Selection{Focus: []string{"fixture"}}, events.Usage, "suite's description"},
		{Selection{LabelFilter: "![Slow]"}, events.Usage, "write --label-filter='!Slow'"},
		{Selection{LabelFilter: "sig-node and not Slow"}, events.TestFailure, "write --label-filter='sig-node && !Slow'"},
		{Selection{LabelFilter: "Conformence"}, events.TestFailure, `did you mean "Conformance"?`},
		{Selection{Focus: []string{"smoek"}}, events.TestFailure, "a near name: Pods pass a  smoke test"},
		{Selection{Focus: []string{"sig-node"}}, events.TestFailure, "--label-filter=sig-node"},
		{Selection{Focus: []string{"Pods"}, Skip: []string{"Pods"}}, events.TestFailure, "alone matches 2 specs"},
		{Selection{Names: []string{"Jobs end", "Jobs ends", "Nothing"}}, events.TestFailure, "Jobs ends; did you mean \"Jobs end\"?\n  Nothing"},
		{Selection{Names: []string{"Later"}}, events.TestFailure, "no spec matches"},
		{Selection{Names: []string{"#1234 a renamed spec"}}, events.TestFailure, "the suite lacks 1"},
		{Selection{Names: []string{"# only a comment"}}, events.TestFailure, "no spec matches"},
	} {
		_, err := tr.suite.Plan(t.Context(), c.selection, Shard{}, nil)
		expectError(t, err, c.class, c.want)
	}
	expectText(t, strings.Join(tr.plan(Selection{LabelFilter: "!Slwo"}, Shard{}).Notices, ""), `did you mean "Slow"?`)
}

func TestNamesMayBeCopiedFromJUnitOrQuoted(t *testing.T) {
	t.Parallel()
	plan := newTrial(t, shop).plan(Selection{Names: []string{"# smoke", "[It] Pods pass a smoke test [sig-node, Slow] ", `"Jobs end"`, "\x1b[32mJobs end\x1b[0m"}}, Shard{})
	if got := namesOf(plan); !slices.Equal(got, []string{"Jobs end", "Pods pass a  smoke test"}) {
		t.Errorf("got %q", got)
	}
}

func TestOnePatternsFlagsDoNotReachTheNext(t *testing.T) {
	t.Parallel()
	if got := namesOf(newTrial(t, shop).plan(Selection{Focus: []string{"(?i)JOBS", "PODS"}}, Shard{})); !slices.Equal(got, []string{"Jobs end"}) {
		t.Errorf("got %q", got)
	}
}

func TestTheSuitesOwnTimeoutDoesNotShortenThePlan(t *testing.T) {
	t.Parallel()
	if got := namesOf(newTrial(t, shop, "--ginkgo.timeout=1ns").plan(Selection{}, Shard{})); len(got) != 3 {
		t.Errorf("got %q", got)
	}
}

func TestFocusLeftInTheSourceFails(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, fakesuite.Shape{Specs: []fakesuite.Node{{Text: "a"}, {Text: "b", Focus: true, Line: 7}}})
	_, err := tr.suite.Plan(t.Context(), Selection{}, Shard{}, nil)
	expectError(t, err, events.TestFailure, "focus was left", "b (/src/shape.go:7)")
}

func TestWhatCannotBeListedSaysWhy(t *testing.T) {
	t.Parallel()
	_, err := newTrial(t, shop, "--no-such-flag").suite.Plan(t.Context(), Selection{}, Shard{}, nil)
	expectError(t, err, events.Usage, "not defined: -no-such-flag")
	_, err = prepare(t, Source{Binary: "/bin/echo"}).Plan(t.Context(), Selection{}, Shard{}, nil)
	expectError(t, err, events.Usage, "--test-cmd")

	dir := t.TempDir()
	write := func(name, text string) { must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)) }
	write("go.mod", "module example.com/m\n")
	write("m.go", "package m\n")
	_, err = Prepare(t.Context(), Source{Package: dir, WorkDir: t.TempDir()})
	expectError(t, err, events.Usage, "no test files")
	write("m_test.go", "package m\nvar _ = oops\n")
	_, err = Prepare(t.Context(), Source{Package: dir, WorkDir: t.TempDir()})
	expectError(t, err, events.TestFailure, "undefined: oops")
}

// synthetic lists n specs, ten to a container, as a suite would whose report has no word on Ordered.
func synthetic(n int) *listing {
	l := &listing{report: ginkgo.Report{Description: "synthetic"}}
	for i := range n {
		l.add(ginkgo.Spec{
			LeafNodeType: "It", State: ginkgo.Passed, LeafNodeText: fmt.Sprint("does [thing] number ", i),
			ContainerHierarchyTexts: []string{fmt.Sprint("area ", i/10)}, ContainerHierarchyLocations: make([]ginkgo.Location, 1),
		})
	}
	l.number()
	return l
}

func TestAnOldSuiteKeepsItsContainersWholeUnlessDeclaredUnordered(t *testing.T) {
	l := synthetic(20)
	plan, err := l.plan(Selection{}, Shard{1, 4}, nil)
	must(t, err)
	if len(plan.Specs) != 10 {
		t.Errorf("the shard has %d specs, want a container's 10", len(plan.Specs))
	}
	expectText(t, strings.Join(plan.Notices, ""), "fill only 2 shards", `Label("Unordered")`)
	l.report.Labels = []string{"Unordered"}
	if plan, _ = l.plan(Selection{}, Shard{1, 4}, nil); len(plan.Specs) != 5 {
		t.Errorf("the shard has %d specs, want 5", len(plan.Specs))
	}
}

func TestTimingsBalanceShardsAndShowInTheDigest(t *testing.T) {
	l := synthetic(40)
	var earlier events.Result
	for _, spec := range l.specs {
		earlier.Specs = append(earlier.Specs, events.Test{Name: spec.name, Status: events.Passed, Seconds: 1})
	}
	earlier.Specs[0].Seconds = 100
	plain, _ := l.plan(Selection{}, Shard{1, 2}, nil)
	first, _ := l.plan(Selection{}, Shard{1, 2}, TimingsOf(earlier))
	second, _ := l.plan(Selection{}, Shard{2, 2}, TimingsOf(earlier))
	if len(plain.Specs) != 20 || len(first.Specs) != 10 || len(second.Specs) != 30 {
		t.Errorf("the shards have %d specs, and with timings %d and %d", len(plain.Specs), len(first.Specs), len(second.Specs))
	}
	if first.Shard.Digest != second.Shard.Digest || first.Shard.Digest == plain.Shard.Digest {
		t.Errorf("the digests are %v, %v and, without timings, %v", first.Shard, second.Shard, plain.Shard)
	}
}

func BenchmarkPlan(b *testing.B) {
	for _, n := range []int{3000, 30000, 300000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				l := synthetic(n)
				_, err := l.plan(Selection{Names: l.names(), Focus: []string{"thing"}}, Shard{1, 50}, nil)
				must(b, err)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/spec")
		})
	}
}
