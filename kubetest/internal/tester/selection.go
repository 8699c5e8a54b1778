package tester

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/tester/ginkgo"
	"github.com/kubetest/kubetest/kubetest/internal/tester/pattern"
)

// Selection chooses tests. A test must satisfy every field that is set.
type Selection struct {
	Focus, Skip []string // any one of several is enough; empty strings are ignored
	LabelFilter string
	Names       []string
	// Failed are tests of an earlier run, from Failures. Each brings the rest of its Ordered container.
	Failed []events.Test
}

// ErrMisread is in the errors of Check about a pattern that has a corrected
// form. NewPlan refuses those too, and can say how many specs each form matches.
var ErrMisread = errors.New("misread pattern")

type misread struct{ error }

func (misread) Is(target error) bool { return target == ErrMisread }

// IsZero reports whether s leaves the choice to the suite.
func (s Selection) IsZero() bool { return s.wantsAll() && len(nonEmpty(s.Skip)) == 0 }

func (s Selection) wantsAll() bool {
	return len(nonEmpty(s.Focus)) == 0 && strings.TrimSpace(s.LabelFilter) == "" && !s.byName()
}

func (s Selection) byName() bool { return len(s.Names)+len(s.Failed) > 0 }

// Check returns what is wrong with s, whatever the suite.
func (s Selection) Check() []error {
	problems := s.checkPatterns(pattern.Check)
	if err := checkLabelFilter(s.LabelFilter); err != nil {
		problems = append(problems, err)
	}
	return problems
}

func (s Selection) checkPatterns(check func(string) *pattern.Fault) (problems []error) {
	for i, text := range slices.Concat(s.Focus, s.Skip) {
		flag := "--focus"
		if i >= len(s.Focus) {
			flag = "--skip"
		}
		if text == "" {
			continue
		}
		if fault := check(text); fault != nil {
			err := fault.Err(flag, text)
			if fault.Fixed != "" {
				err = misread{err}
			}
			problems = append(problems, events.Classify(events.Usage, err))
		}
	}
	return problems
}

var (
	// tagged matches a label written as it is in a spec's text, outside a /regexp/.
	tagged = regexp.MustCompile(`/[^/]*/|\\?\[([^\]\\]+)\\?\]`)
	// spelled matches the operators of other languages, which Ginkgo would take as part of a label.
	spelled = regexp.MustCompile(`/[^/]*/|\s(?:and|AND|or|OR)\s+(?:(?:not|NOT)\s)?|^(?:not|NOT)\s`)
)

func checkLabelFilter(filter string) error {
	refuse := func(why, fixed string) error {
		return events.Classify(events.Usage, pattern.Fault{Why: why, Fixed: fixed}.Err("--label-filter", filter))
	}
	if fixed := pattern.Uncurl(filter); fixed != filter {
		return refuse("has curly quotes, which the shell does not remove", fixed)
	}
	if _, err := types.ParseLabelFilter(filter); err != nil {
		why := err.Error()
		if detail, ok := errors.AsType[types.GinkgoError](err); ok {
			why = detail.Message[strings.LastIndex(detail.Message, "\n")+1:]
		}
		return refuse(fmt.Sprintf("is not valid (%s); a filter looks like 'sig-apps && !(Slow || Serial)'",
			strings.TrimSpace(plaintext.Clean(why))), "")
	}
	return nil
}

// plainFilter returns a label filter without the brackets, quotes and words that people put in by habit.
func plainFilter(filter string) string {
	outside := func(re *regexp.Regexp, text string, replace func(string) string) string {
		return re.ReplaceAllStringFunc(text, func(match string) string {
			if match[0] == '/' {
				return match
			}
			return replace(match)
		})
	}
	words := strings.NewReplacer("and", "&&", "or", "||", "not ", "!")
	filter = outside(tagged, strings.Trim(filter, `"'`), func(tag string) string { return strings.Trim(tag, `\[]`) })
	return outside(spelled, filter, func(word string) string { return words.Replace(strings.ToLower(word)) })
}

func (s Selection) filter() driver.Filter {
	filter := driver.Filter{Focus: nonEmpty(s.Focus), Skip: nonEmpty(s.Skip)}
	if strings.TrimSpace(s.LabelFilter) != "" {
		filter.Labels = s.LabelFilter
	}
	return filter
}

func (s Selection) String() string {
	var words []string
	for _, flag := range ginkgo.Flags(s.filter()) {
		name, value, _ := strings.Cut(strings.Replace(flag, "ginkgo.", "", 1), "=")
		words = append(words, name+"="+shellescape.Quote(value))
	}
	if s.byName() {
		words = append(words, "the "+driver.Count(len(s.Names)+len(s.Failed), "name")+" given")
	}
	return strings.Join(words, " ")
}

// within returns s with the defaults of a suite.
func (s Selection) within(source Source) Selection {
	if source.IsBuiltin() && s.wantsAll() {
		s.LabelFilter = builtinDefault
	}
	if source.Node && s.wantsAll() {
		s.Focus = []string{nodeDefault}
	}
	return s
}

func nonEmpty(texts []string) []string {
	return slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" })
}
