//go:build testbed

package tester

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/kubetest/internal/tester/ginkgo"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func TestUpstreamsConformanceSpecsSplitExactly(t *testing.T) {
	const conformance = 424
	suite := prepare(t, Source{Kubernetes: true, Binary: clitest.KubeBinaries(t, "e2e.test")["e2e.test"]})
	selection := Selection{Focus: []string{`\[Conformance\]`}}
	all, err := suite.Plan(t.Context(), selection, Shard{}, nil)
	must(t, err)
	if len(all.Specs) != conformance {
		t.Fatalf("%d specs are selected, want %d", len(all.Specs), conformance)
	}
	for _, count := range []int{2, 7, 50} {
		var ran []string
		for index := 1; index <= count; index++ {
			plan, err := all.listing.plan(selection, Shard{index, count}, nil)
			must(t, err)
			if share := conformance / count; len(plan.Specs) != share && len(plan.Specs) != share+1 {
				t.Errorf("shard %d/%d has %d specs", index, count, len(plan.Specs))
			}
			patterns := ginkgo.ExactFocus(plan.Suite, namesOf(plan))
			focus := regexp.MustCompile(strings.Join(patterns, "|"))
			matched := slices.DeleteFunc(all.listing.names(), func(name string) bool { return !focus.MatchString(plan.Suite + " " + name) })
			ran = append(ran, matched...)
			if index > 1 && index < count {
				continue // a dry run takes seconds
			}
			asked, err := suite.list(t.Context(), prefixed("--ginkgo.focus=", patterns))
			must(t, err)
			asked.specs = slices.DeleteFunc(asked.specs, func(spec listed) bool { return !spec.selected })
			if !slices.Equal(asked.names(), matched) {
				t.Errorf("for shard %d/%d the suite itself selects %d specs, not our %d", index, count, len(asked.specs), len(matched))
			}
		}
		if slices.Sort(ran); !slices.Equal(ran, namesOf(all)) {
			t.Errorf("%d shards select %d specs, not each of the %d once", count, len(ran), conformance)
		}
	}
}
