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
	tr := trialOf(t, Source{Kubernetes: true, Binary: clitest.KubeBinaries(t, "e2e.test")["e2e.test"]})
	selection := Selection{Focus: []string{`\[Conformance\]`}}
	all := tr.plan(selection, Shard{})
	if len(all.Tests()) != conformance {
		t.Fatalf("%d specs are selected, want %d", len(all.Tests()), conformance)
	}
	listing := all.programs()[0].listing
	for _, count := range []int{2, 7, 50} {
		var ran []string
		for index := 1; index <= count; index++ {
			plan := planListing(t, listing, PlanOptions{Selection: selection, Shard: Shard{index, count}})
			if share, got := conformance/count, len(plan.Tests()); got != share && got != share+1 {
				t.Errorf("shard %d/%d has %d specs", index, count, got)
			}
			patterns := ginkgo.ExactFocus(listing.Description, namesOf(plan))
			focus := regexp.MustCompile(strings.Join(patterns, "|"))
			matched := slices.DeleteFunc(catalog(all.programs()).names(), func(name string) bool {
				return !focus.MatchString(listing.Description + " " + name)
			})
			ran = append(ran, matched...)
			if index > 1 && index < count {
				continue // a dry run takes seconds
			}
			if asked := namesOf(tr.plan(Selection{Focus: patterns}, Shard{})); !slices.Equal(asked, matched) {
				t.Errorf("for shard %d/%d the suite itself selects %d specs, not our %d", index, count, len(asked), len(matched))
			}
		}
		if slices.Sort(ran); !slices.Equal(ran, namesOf(all)) {
			t.Errorf("%d shards select %d specs, not each of the %d once", count, len(ran), conformance)
		}
	}
}
