package ginkgo

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/kubetest/internal/tester/testbin"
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

func TestTheSourceOfAnOldSuiteSaysWhichRerunIsSafe(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a_test.go")
	source := `package a; import . "github.com/onsi/ginkgo/v2"
var _ = Describe("plain", Label("x"), func() {
	When("ordered", Ordered, func() {})
})
var _ = Describe("decorated", mine, func() {})
var _ = framework.Describe("wrapped", func() {})
`
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	l := &listing{report: Report{Description: "old"}}
	plain := container{"plain", Location{path, 2}}
	for i, containers := range [][]container{
		{plain}, {plain, {"ordered", Location{path, 3}}}, {{"decorated", Location{path, 5}}}, {{"wrapped", Location{path, 6}}},
	} {
		l.specs = append(l.specs, listed{name: fmt.Sprint(i), containers: containers})
	}
	l.readOrdered(testbin.Program{ModuleDir: filepath.Dir(path)})
	l.arrange()
	for i, want := range []string{"^old 0$", "^old plain ordered( |$)", "^old decorated( |$)", "^old wrapped( |$)"} {
		if got := l.focusOf(l.specs[i]); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
