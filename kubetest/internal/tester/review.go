package tester

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/suggest"
	"github.com/kubetest/kubetest/kubetest/internal/tester/pattern"
)

// maxListed is the most names that one message shows.
const maxListed = 10

var (
	// filterTerm matches, in a label filter, a /regexp/, a set expression or (group 1) a plain label.
	filterTerm = regexp.MustCompile(`/[^/]*/|[^&|!,()/{]*:\s*(?:isEmpty|\w+\s*\{[^}]*\}|(?:contains\w+|consistsOf|isSubsetOf)[^&|!,()/]*)|([^&|!,()/]+)`)
	// patternWord matches, in a pattern, an escape or (group 1) a word.
	patternWord = regexp.MustCompile(`\\.|([\pL\d][\pL\d:-]{2,})`)
)

func (l *listing) patterns() pattern.Suite {
	return pattern.Suite{Description: l.report.Description, Names: l.names()}
}

// review refuses the filters that the suite's names show to be mistakes.
func (l *listing) review(selection Selection) error {
	problems := selection.checkPatterns(l.patterns().Check)
	if fixed := plainFilter(selection.LabelFilter); fixed != selection.LabelFilter &&
		len(l.unknownLabels(fixed)) < len(l.unknownLabels(selection.LabelFilter)) {
		fault := pattern.Fault{Why: "names no label: labels have no brackets or quotes, and are joined by &&, || and !", Fixed: fixed}
		problems = append(problems, events.Classify(events.Usage, fault.Err("--label-filter", selection.LabelFilter)))
	}
	err := errors.Join(problems...)
	if err != nil && !slices.ContainsFunc(l.specs, func(s listed) bool { return s.selected }) {
		return failuref("no spec matches: %w", err)
	}
	return err
}

func (l *listing) labels() []string {
	set := map[string]bool{}
	for _, label := range l.report.Labels {
		set[label] = true
	}
	for _, spec := range l.specs {
		for _, label := range spec.labels {
			set[label] = true
		}
	}
	return slices.Sorted(maps.Keys(set))
}

func (l *listing) unknownLabels(filter string) (unknown []string) {
	labels := l.labels()
	for _, match := range filterTerm.FindAllStringSubmatch(filter, -1) {
		term := strings.TrimSpace(match[1])
		if term != "" && !slices.ContainsFunc(labels, func(label string) bool { return strings.EqualFold(label, term) }) {
			unknown = append(unknown, term)
		}
	}
	return unknown
}

// doubts names the likely typos in a filter that still selects something, as "!Slwo" does.
func (l *listing) doubts(selection Selection) (doubts []string) {
	if selection.LabelFilter == builtinDefault {
		return nil
	}
	for _, term := range l.unknownLabels(selection.LabelFilter) {
		if hint := suggest.Hint(term, l.labels()); hint != "" {
			doubts = append(doubts, fmt.Sprintf("no spec has the label %q%s", term, hint))
		}
	}
	return doubts
}

func (l *listing) emptyError(selection Selection) error {
	if len(l.specs) == 0 {
		return failuref("the suite %q has no specs", l.report.Description)
	}
	if selection.IsZero() {
		return failuref("no spec would run: each of the suite's %s is pending or filtered out", count(len(l.specs), "spec"))
	}
	var hints []string
	if selection.LabelFilter == builtinDefault {
		hints = append(hints, "that label filter is the default, which --focus or --label-filter replaces")
	} else if unknown := l.unknownLabels(selection.LabelFilter); len(unknown) > 0 {
		labels := l.labels()
		for _, term := range unknown {
			hints = append(hints, fmt.Sprintf("no spec has the label %q%s", term, suggest.Hint(term, labels)))
		}
		hints = append(hints, "the suite's labels: "+abridge(labels, 4*maxListed, ", "))
	}
	for _, text := range nonEmpty(selection.Focus) {
		if n := l.patterns().Count(text); n > 0 {
			hints = append(hints, fmt.Sprintf("--focus=%s alone matches %s: pending, or left out by the other filters", shellescape.Quote(text), count(n, "spec")))
		} else {
			hints = append(hints, l.nearest(text)...)
		}
	}
	hints = append(hints, fmt.Sprintf("the suite has %s; see them with: kubetest list --focus=.", count(len(l.specs), "spec")))
	return failuref("no spec matches %s\n  %s", selection, strings.Join(hints, "\n  "))
}

// nearest returns hints at what a pattern that matches nothing was after.
func (l *listing) nearest(text string) (hints []string) {
	vocabulary := map[string]bool{}
	for _, spec := range l.specs {
		for _, match := range patternWord.FindAllStringSubmatch(spec.name, -1) {
			vocabulary[match[1]] = true
		}
	}
	known := slices.Collect(maps.Keys(vocabulary))
	var meant []string
	for _, match := range patternWord.FindAllStringSubmatch(text, maxListed) {
		if word := match[1]; vocabulary[word] && word != "" {
			meant = append(meant, word)
		} else if near := suggest.Nearest(word, known, 1); word != "" && len(near) > 0 && near[0] != "" {
			meant, hints = append(meant, near[0]), append(hints, fmt.Sprintf("for %q, did you mean %q?", word, near[0]))
		}
	}
	if label := suggest.Nearest(strings.Trim(text, `\[]`), l.labels(), 1); len(label) > 0 {
		hints = append(hints, "patterns do not see labels; did you mean --label-filter="+shellescape.Quote(label[0])+"?")
	}
	for _, name := range slices.Compact(l.similar(strings.Join(meant, " "))[:min(3, len(l.specs))]) {
		if slices.ContainsFunc(meant, func(word string) bool { return strings.Contains(name, word) }) {
			hints = append(hints, "a near name: "+name)
		}
	}
	return hints
}

func (l *listing) focusedError() error {
	var focused []string
	for _, spec := range l.specs {
		if spec.selected {
			focused = append(focused, fmt.Sprintf("%s (%s)", spec.name, spec.location))
		}
	}
	return failuref("%s", strings.TrimSpace("focus was left in the source (FIt, FDescribe, Focus), so the other specs would not run; remove it with: ginkgo unfocus\n  "+abridge(focused, maxListed, "\n  ")))
}

// abridge joins the first few texts, and counts the rest.
func abridge(texts []string, few int, separator string) string {
	if len(texts) > few {
		texts = append(texts[:few:few], fmt.Sprintf("and %d more", len(texts)-few))
	}
	return strings.Join(texts, separator)
}
