package ginkgo

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// oldSuite lists two containers of two specs, as a suite does whose report has no word on Ordered.
func oldSuite(labels ...string) *Suite {
	l := &listing{report: Report{Description: "old", Labels: labels}}
	for i := range 4 {
		l.add(Spec{
			LeafNodeType: "It", State: Passed, LeafNodeText: fmt.Sprint("step ", i),
			ContainerHierarchyTexts: []string{[]string{"area", "areas"}[i/2]}, ContainerHierarchyLocations: make([]Location, 1),
		})
	}
	l.arrange()
	return &Suite{listing: l}
}

func TestAnOldSuiteKeepsItsContainersWholeUnlessDeclaredUnordered(t *testing.T) {
	for want, suite := range map[string]*Suite{"1122 ++-- true": oldSuite(), "0000 +--- false": oldSuite(unorderedLabel)} {
		listing, groups, again := suite.describe(), "", ""
		focus := regexp.MustCompile(suite.listing.focusOf(suite.listing.specs[0]))
		for _, test := range listing.Tests {
			groups, again = groups+fmt.Sprint(test.Group), again+map[bool]string{true: "+", false: "-"}[focus.MatchString("old "+test.Name)]
		}
		if got := fmt.Sprint(groups, " ", again, " ", strings.Contains(listing.CoarseGroups, `Label("Unordered")`)); got != want {
			t.Errorf("groups, the first spec's rerun and the advice are %q, want %q", got, want)
		}
	}
}
