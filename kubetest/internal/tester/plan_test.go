package tester

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/testutil/fakesuite"
)

var shop = fakesuite.Shape{Specs: []fakesuite.Node{
	{Text: "Pods", Labels: []string{"sig-node"}, Children: []fakesuite.Node{
		{Text: "start [Conformance]", Labels: []string{"Conformance"}}, {Text: "pass a  smoke test", Labels: []string{"Slow"}},
	}},
	{Text: "Jobs end"}, {Text: "Later", Pending: true},
}}

func namesOf(plan *Plan) (names []string) {
	for _, spec := range plan.Tests() {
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
		{
			Selection{Focus: []string{"[Conformance]"}}, events.Usage,
			`it matches 4 of 4 tests, and the corrected form 1; write --focus='\[Conformance\]'`,
		},
		{Selection{Skip: []string{"^Pods"}}, events.Usage, "is anchored"},
		{Selection{Focus: []string{"fixture"}}, events.Usage, "suite's description"},
		{Selection{LabelFilter: "![Slow]"}, events.Usage, "write --label-filter='!Slow'"},
		{Selection{LabelFilter: "sig-node and not Slow"}, events.TestFailure, "write --label-filter='sig-node && !Slow'"},
		{Selection{LabelFilter: "Conformence"}, events.TestFailure, `did you mean "Conformance"?`},
		{Selection{Focus: []string{"smoek"}}, events.TestFailure, "a near name: Pods pass a  smoke test"},
		{Selection{Focus: []string{"sig-node"}}, events.TestFailure, "--label-filter=sig-node"},
		{Selection{Focus: []string{"Pods"}, Skip: []string{"Pods"}}, events.TestFailure, "alone matches 2 tests"},
		{
			Selection{Names: []string{"Jobs end", "Jobs ends", "Nothing"}}, events.TestFailure,
			"Jobs ends; did you mean \"Jobs end\"?\n  Nothing",
		},
		{Selection{Names: []string{"Later"}}, events.TestFailure, "no test matches"},
		{Selection{Names: []string{"#1234 a renamed spec"}}, events.TestFailure, "the suite lacks 1"},
		{Selection{Names: []string{"# only a comment"}}, events.TestFailure, "no test matches"},
	} {
		_, err := tr.tryPlan(c.selection, Shard{})
		expectError(t, err, c.class, c.want)
	}
	tr.plan(Selection{LabelFilter: "!Slwo"}, Shard{})
	expectText(t, strings.Join(tr.result().Notices, ""), `did you mean "Slow"?`)
}

func TestNamesMayBeCopiedFromJUnitOrQuoted(t *testing.T) {
	t.Parallel()
	plan := newTrial(t, shop).plan(Selection{Names: []string{"# smoke", "[It] Pods pass a smoke test [sig-node, Slow] ", `"Jobs end"`,
		"\x1b[32mJobs end\x1b[0m"}}, Shard{})
	if got := namesOf(plan); !slices.Equal(got, []string{"Jobs end", "Pods pass a  smoke test"}) {
		t.Errorf("got %q", got)
	}
}

func TestOnePatternsFlagsDoNotReachTheNext(t *testing.T) {
	t.Parallel()
	got := namesOf(newTrial(t, shop).plan(Selection{Focus: []string{"(?i)JOBS", "PODS"}}, Shard{}))
	if !slices.Equal(got, []string{"Jobs end"}) {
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
	_, err := tr.tryPlan(Selection{}, Shard{})
	expectError(t, err, events.TestFailure, "focus was left", "b (/src/shape.go:7)")
}

func TestWhatCannotBeListedSaysWhy(t *testing.T) {
	t.Parallel()
	_, err := newTrial(t, shop, "--no-such-flag").tryPlan(Selection{}, Shard{})
	expectError(t, err, events.Usage, "not defined: -no-such-flag")
	_, err = trialOf(t, Source{Binary: "/bin/echo"}).tryPlan(Selection{}, Shard{})
	expectError(t, err, events.Usage, "--test-cmd")

	dir := t.TempDir()
	write := func(name, text string) { must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)) }
	write("go.mod", "module example.com/m\n")
	write("m.go", "package m\n")
	_, err = trialOf(t, Source{Package: dir}).tryPlan(Selection{}, Shard{})
	expectError(t, err, events.Usage, "no test files")
	write("m_test.go", "package m\nvar _ = oops\n")
	_, err = trialOf(t, Source{Package: dir}).tryPlan(Selection{}, Shard{})
	expectError(t, err, events.TestFailure, "undefined: oops")
}

// synthetic is a listing of n specs in groups of ten, as a suite whose Ginkgo has no word on Ordered gives.
func synthetic(n int) driver.Listing {
	l := driver.Listing{Description: "synthetic", DefaultProcs: 1, CoarseGroups: "its Ginkgo is old"}
	for i := range n {
		l.Tests = append(l.Tests, driver.Test{Name: fmt.Sprint("area ", i/10, " does [thing] number ", i), Selected: true, Group: 1 + i/10})
	}
	return l
}

func planListing(t testing.TB, l driver.Listing, options PlanOptions) *Plan {
	s := &plannedStep{Step: Step{Name: "Test"}}
	s.programs = []*program{{step: s, listing: l}}
	s.programs[0].identify()
	p := &Plan{options: options, steps: []*plannedStep{s}}
	must(t, p.choose(s.programs))
	return p
}

func TestTheCostOfCoarseGroupsIsTold(t *testing.T) {
	l := synthetic(20)
	plan := planListing(t, l, PlanOptions{Shard: Shard{1, 4}})
	if len(plan.Tests()) != 10 {
		t.Errorf("the shard has %d specs, want a container's 10", len(plan.Tests()))
	}
	expectText(t, strings.Join(plan.notices, ""), "fill only 2 shards: its Ginkgo is old")

	l.Tests[0].Serial = true
	notices := func(procs int) string {
		dir := newRunDir(t)
		(&stepRun{RunOptions: RunOptions{Parallel: procs, Dir: dir}, programs: planListing(t, l, PlanOptions{}).programs(),
			clusters: []*watchedTarget{{}}}).noteWholes()
		return strings.Join(dir.result().Notices, "\n")
	}
	expectText(t, notices(4), "takes 9 tests more", "its Ginkgo is old")
	if got := notices(1); got != "" {
		t.Errorf("nothing is lost, yet: %s", got)
	}
}

func TestTimingsBalanceShardsAndShowInTheDigest(t *testing.T) {
	l := synthetic(40)
	var earlier events.Result
	for _, test := range l.Tests {
		earlier.Specs = append(earlier.Specs, events.Test{Name: test.Name, Status: events.Passed, Seconds: 1})
	}
	earlier.Specs[0].Seconds = 100
	plain := planListing(t, l, PlanOptions{Shard: Shard{1, 2}})
	first := planListing(t, l, PlanOptions{Shard: Shard{1, 2}, Timings: TimingsOf(earlier)})
	second := planListing(t, l, PlanOptions{Shard: Shard{2, 2}, Timings: TimingsOf(earlier)})
	if len(plain.Tests()) != 20 || len(first.Tests()) != 10 || len(second.Tests()) != 30 {
		t.Errorf("the shards have %d specs, and with timings %d and %d", len(plain.Tests()), len(first.Tests()), len(second.Tests()))
	}
	if first.shard.Digest != second.shard.Digest || first.shard.Digest == plain.shard.Digest {
		t.Errorf("the digests are %v, %v and, without timings, %v", first.shard, second.shard, plain.shard)
	}
}

func TestAVariantHasItsOwnFailuresAndTimes(t *testing.T) {
	earlier := events.Result{Specs: []events.Test{
		{ID: "a", Variant: "old", Name: "a", Status: events.Failed, Seconds: 9}, {
			ID: "b", Variant: "old", Name: "b", Status: events.Passed,
		},
		{ID: "a", Variant: "new", Name: "a", Status: events.Passed, Seconds: 2}, {
			ID: "b", Variant: "new", Name: "b", Status: events.NotRun,
		},
	}}
	for variant, want := range map[string]string{"old": "a 9000", "new": "b 2000", "": "ab 9000", "other": " 9000"} {
		got := ""
		for _, test := range Failures(earlier, variant) {
			got += test.Name
		}
		if got += fmt.Sprint(" ", TimingsOf(earlier).estimator(variant)(events.Test{Name: "a"})); got != want {
			t.Errorf("variant %q: %q, want %q", variant, got, want)
		}
	}
}

func BenchmarkPlan(b *testing.B) {
	for _, n := range []int{3000, 30000, 300000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			for b.Loop() {
				l := synthetic(n)
				planListing(b, l, PlanOptions{
					Selection: Selection{Names: catalog{{listing: l}}.names(), Focus: []string{"thing"}}, Shard: Shard{1, 50},
				})
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/spec")
		})
	}
}
