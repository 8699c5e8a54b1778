package pattern

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Suite is the names that patterns are meant for.
type Suite struct {
	// Description, if set, comes before every name.
	Description string
	Names       []string
}

// Count returns how many names a pattern matches, as Ginkgo matches them. An invalid one matches none.
func (s Suite) Count(text string) int {
	return s.count(text, strings.TrimPrefix(s.Description+" ", " "))
}

func (s Suite) count(text, prefix string) int {
	re, err := regexp.Compile(text)
	if err != nil {
		return 0
	}
	n := 0
	for _, name := range s.Names {
		if re.MatchString(prefix + name) {
			n++
		}
	}
	return n
}

// Check is the package's Check, with the faults that only the names reveal, and with counts.
func (s Suite) Check(text string) *Fault {
	fault := Check(text)
	if fault == nil {
		fault = s.misfit(text)
	}
	if fault != nil && fault.Fixed != "" {
		fault.Why += fmt.Sprintf(": it matches %d of %d tests, and the corrected form %d",
			s.Count(text), len(s.Names), s.Count(fault.Fixed))
	}
	return fault
}

func (s Suite) misfit(text string) *Fault {
	if fixed := escapeClasses(text, s.hasTag); fixed != text {
		return &Fault{Why: whyBrackets, Fixed: fixed}
	}
	start := "^" + regexp.QuoteMeta(s.Description) + " "
	switch matched := s.Count(text); {
	case s.Description != "" && matched == len(s.Names) && !strings.HasPrefix(text, "^") && s.count(text, "") < matched &&
		regexp.MustCompile(text).MatchString(s.Description+" "):
		return &Fault{
			Why:   fmt.Sprintf("matches the suite's description %q, which Ginkgo puts before every name", s.Description),
			Fixed: start + ".*(?:" + text + ")",
		}
	case matched > 0:
		return nil
	}
	for _, guess := range []Fault{
		{fmt.Sprintf("is anchored, but Ginkgo puts the suite's description %q before every name", s.Description), reanchor(text, start)},
		{"has quotes that no shell removed", strings.Trim(text, `"'`)},
		{"has doubled backslashes", strings.ReplaceAll(text, `\\`, `\`)},
		{"has characters that are special in a regular expression", regexp.QuoteMeta(text)},
		{"has the [It] of a JUnit name, which patterns do not see", strings.Replace(text, `\[It\] `, "", 1)},
	} {
		if guess.Fixed != text && guess.Fixed != "" && s.Count(guess.Fixed) > 0 {
			return &guess
		}
	}
	return nil
}

func (s Suite) hasTag(inside string) bool {
	tag := "[" + inside + "]"
	return inside == "It" || len(inside) > 1 && slices.ContainsFunc(s.Names, func(name string) bool { return strings.Contains(name, tag) })
}

func reanchor(text, start string) string {
	if rest, anchored := strings.CutPrefix(text, "^"); anchored {
		return start + strings.ReplaceAll(rest, "|^", "|"+start)
	}
	return text
}
