package kubetest1

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// nodeFilter matches a filter among the flags of the node tests, which a shell on the node unquotes.
var nodeFilter = regexp.MustCompile(`(?:^|\s)--?(focus|skip)=(?:"([^"]*)"|'([^']*)'|(\S*))`)

// warnings returns what would be refused in the selection of a suite that kubetest runs itself.
func (t *translator) warnings() (notices []string) {
	d := t.today
	selection := tester.Selection{Focus: slices.Clone(d.Focus.Value), Skip: slices.Clone(d.Skip.Value), LabelFilter: d.LabelFilter.Value}
	var faults []error
	if t.NodeTests.Value {
		for _, match := range nodeFilter.FindAllStringSubmatch(t.testArgs(), -1) {
			if pattern := match[2] + match[3] + match[4]; match[1] == "focus" {
				selection.Focus = append(selection.Focus, pattern)
			} else {
				selection.Skip = append(selection.Skip, pattern)
			}
		}
	} else {
		var words []string
		for _, word := range strings.Fields(t.testArgs()) {
			if !strings.Contains(word, "ginkgo.json-report") { // it is in nobody's way here
				words = append(words, word)
			}
		}
		selection, _, faults = tester.SplitArgs(selection, words)
	}
	for _, fault := range append(faults, selection.Check()...) {
		notices = append(notices, "passed on as it is, but "+fault.Error())
	}
	return notices
}
