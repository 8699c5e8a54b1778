package tester

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/suggest"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/tester/pattern"
)

var (
	// filterTerm matches, in a label filter, a /regexp/, a set expression or (group 1) a plain label.
	filterTerm = regexp.MustCompile(`/[^/]*/|` +
		`[^&|!,()/{]*:\s*(?:isEmpty|\w+\s*\{[^}]*\}|(?:contains\w+|consistsOf|isSubsetOf)[^&|!,()/]*)|([^&|!,()/]+)`)
	// patternWord matches, in a pattern, an escape or (group 1) a word.
	patternWord = regexp.MustCompile(`\\.|([\pL\d][\pL\d:-]{2,})`)
)

// catalog is listed programs, whose tests a selection is held against.
type catalog []*program

func (c catalog) tests() (tests []driver.Test) {
	for _, p := range c {
		tests = append(tests, p.listing.Tests...)
	}
	return tests
}

func (c catalog) names() (names []string) {
	for _, test := range c.tests() {
		names = append(names, test.Name)
	}
	return names
}

// filtered leaves out the programs that patterns and labels do not apply to.
func (c catalog) filtered() catalog {
	return slices.DeleteFunc(slices.Clone(c), func(p *program) bool { return p.listing.Unfiltered })
}

func (c catalog) selectsAny() bool {
	return slices.ContainsFunc(c.tests(), func(test driver.Test) bool { return test.Selected })
}

// patterns returns the texts that patterns are matched against. Among several suites, a description is a fair way to choose one.
func (c catalog) patterns() pattern.Suite {
	if !slices.ContainsFunc(c, func(p *program) bool { return p.listing.Description != c[0].listing.Description }) {
		return pattern.Suite{Description: c[0].listing.Description, Names: c.names()}
	}
	var texts []string
	for _, p := range c {
		for _, test := range p.listing.Tests {
			texts = append(texts, strings.TrimPrefix(p.listing.Description+" ", " ")+test.Name)
		}
	}
	return pattern.Suite{Names: texts}
}

// review refuses the filters that the suite's names show to be mistakes.
func (c catalog) review(selection Selection) error {
	problems := selection.checkPatterns(c.patterns().Check)
	if fixed := plainFilter(selection.LabelFilter); fixed != selection.LabelFilter &&
		len(c.unknownLabels(fixed)) < len(c.unknownLabels(selection.LabelFilter)) {
		fault := pattern.Fault{Why: "names no label: labels have no brackets or quotes, and are joined by &&, || and !", Fixed: fixed}
		problems = append(problems, events.Classify(events.Usage, fault.Err("--label-filter", selection.LabelFilter)))
	}
	err := errors.Join(problems...)
	if err != nil && !c.selectsAny() {
		return driver.Failuref("no test matches: %w", err)
	}
	return err
}

func (c catalog) labels() []string {
	set := map[string]bool{}
	for _, test := range c.tests() {
		for _, label := range test.Labels {
			set[label] = true
		}
	}
	return slices.Sorted(maps.Keys(set))
}

func (c catalog) unknownLabels(filter string) (unknown []string) {
	labels := c.labels()
	for _, match := range filterTerm.FindAllStringSubmatch(filter, -1) {
		term := strings.TrimSpace(match[1])
		if term != "" && !slices.ContainsFunc(labels, func(label string) bool { return strings.EqualFold(label, term) }) {
			unknown = append(unknown, term)
		}
	}
	return unknown
}

// doubts names the likely typos in a filter that still selects something, as "!Slwo" does.
func (c catalog) doubts(selection Selection) (doubts []string) {
	if selection.LabelFilter == builtinDefault {
		return nil
	}
	for _, term := range c.unknownLabels(selection.LabelFilter) {
		if hint := suggest.Hint(term, c.labels()); hint != "" {
			doubts = append(doubts, fmt.Sprintf("no test has the label %q%s", term, hint))
		}
	}
	return doubts
}

func (c catalog) emptyError(selection Selection) error {
	if len(c.tests()) == 0 {
		return driver.Failuref("the suite %q has no tests", cmp.Or(c[0].listing.Description, c[0].listing.Package))
	}
	if selection.IsZero() {
		return driver.Failuref("no test would run: each of the suite's %s is pending or filtered out", driver.Count(len(c.tests()), "test"))
	}
	var hints []string
	if selection.LabelFilter == builtinDefault {
		hints = append(hints, "that label filter is the default, which --focus or --label-filter replaces")
	} else if unknown := c.unknownLabels(selection.LabelFilter); len(unknown) > 0 {
		labels := c.labels()
		for _, term := range unknown {
			hints = append(hints, fmt.Sprintf("no test has the label %q%s", term, suggest.Hint(term, labels)))
		}
		hints = append(hints, "the suite's labels: "+driver.Abridge(labels, 4*driver.MaxListed, ", "))
	}
	for _, text := range nonEmpty(selection.Focus) {
		if n := c.patterns().Count(text); n > 0 {
			hints = append(hints, fmt.Sprintf("--focus=%s alone matches %s: pending, or left out by the other filters",
				shellescape.Quote(text), driver.Count(n, "test")))
		} else {
			hints = append(hints, c.nearest(text)...)
		}
	}
	hints = append(hints, fmt.Sprintf("the suite has %s; see them with: kubetest list --focus=.", driver.Count(len(c.tests()), "test")))
	return driver.Failuref("no test matches %s\n  %s", selection, strings.Join(hints, "\n  "))
}

// nearest returns hints at what a pattern that matches nothing was after.
func (c catalog) nearest(text string) (hints []string) {
	vocabulary := map[string]bool{}
	for _, test := range c.tests() {
		for _, match := range patternWord.FindAllStringSubmatch(test.Name, -1) {
			vocabulary[match[1]] = true
		}
	}
	known := slices.Collect(maps.Keys(vocabulary))
	var meant []string
	for _, match := range patternWord.FindAllStringSubmatch(text, driver.MaxListed) {
		if word := match[1]; vocabulary[word] && word != "" {
			meant = append(meant, word)
		} else if near := suggest.Nearest(word, known, 1); word != "" && len(near) > 0 && near[0] != "" {
			meant, hints = append(meant, near[0]), append(hints, fmt.Sprintf("for %q, did you mean %q?", word, near[0]))
		}
	}
	if label := suggest.Nearest(strings.Trim(text, `\[]`), c.labels(), 1); len(label) > 0 {
		hints = append(hints, "patterns do not see labels; did you mean --label-filter="+shellescape.Quote(label[0])+"?")
	}
	for _, name := range slices.Compact(c.similar(strings.Join(meant, " "))[:min(3, len(c.tests()))]) {
		if slices.ContainsFunc(meant, func(word string) bool { return strings.Contains(name, word) }) {
			hints = append(hints, "a near name: "+name)
		}
	}
	return hints
}
