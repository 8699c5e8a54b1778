// Package pattern finds the focus and skip patterns that cannot mean what their author meant.
package pattern

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"al.essio.dev/pkg/shellescape"
)

// Fault is what is wrong with a pattern.
type Fault struct {
	Why string
	// Fixed is the pattern that was probably meant, if one is known.
	Fixed string
}

const (
	curlyQuotes = "“”‘’„"
	whyBrackets = "has bare brackets, which match any one character in them"
)

var (
	// class matches an escape, to step over it, or a character class.
	class = regexp.MustCompile(`(?s)\\Q.*?(?:\\E|$)|\\.|\[(?:\[:\w+:\]|\\.|[^\]\\])+\]`)
	// deliberate matches the inside of a class that negates, escapes or lists only ranges.
	deliberate = regexp.MustCompile(`^\^|\\|\[:|^(?:[a-z]-[a-z]|[A-Z]-[A-Z]|[^a-zA-Z])+$`)
	letters    = regexp.MustCompile(`[a-zA-Z]{3,}`)
	ranges     = regexp.MustCompile(`a-[fz]|A-[FZ]`)
	flags      = regexp.MustCompile(`\(\?[imsU-]+\)`)
)

// Check judges a pattern by itself.
func Check(text string) *Fault {
	fixed, whys := text, []string(nil)
	repair := func(better, why string) {
		if better != fixed {
			fixed, whys = better, append(whys, why)
		}
	}
	repair(Uncurl(fixed), "has curly quotes, which the shell does not remove")
	repair(escapeClasses(fixed, isWord), whyBrackets)
	if matchesAllByAccident(fixed) {
		repair(dropEmptyAlternatives(fixed), "has an empty alternative, which matches every name")
	}
	if matchesAllByAccident(fixed) {
		return &Fault{Why: "matches every name, since all of it is optional; to mean that, write '.'"}
	}
	if _, err := regexp.Compile(fixed); err != nil {
		literal := strings.ReplaceAll(regexp.QuoteMeta(Uncurl(text)), `\*`, ".*")
		if strings.Contains(text, `\`) || strings.Contains(text, "(?") {
			literal = ""
		}
		return &Fault{
			Why: "is not a valid Go regular expression (" + strings.TrimPrefix(err.Error(), "error parsing regexp: ") + ")", Fixed: literal,
		}
	}
	if len(whys) == 0 {
		return nil
	}
	return &Fault{Why: strings.Join(whys, ", and "), Fixed: fixed}
}

// Uncurl removes the typographic quotes that a web page or a chat put around text.
func Uncurl(text string) string {
	if strings.TrimLeft(text, curlyQuotes) == text {
		return text
	}
	return strings.Trim(text, curlyQuotes+`"'`)
}

func escapeClasses(text string, literal func(inside string) bool) string {
	return class.ReplaceAllStringFunc(text, func(match string) string {
		if inside := match[1 : len(match)-1]; match[0] == '[' && !deliberate.MatchString(inside) && literal(inside) {
			return `\[` + inside + `\]`
		}
		return match
	})
}

// isWord tells "Slow" from "abc" and "aeiou": people list a set of letters in order.
func isWord(inside string) bool {
	return slices.ContainsFunc(letters.FindAllString(ranges.ReplaceAllString(inside, " "), -1), func(run string) bool {
		return !slices.IsSorted([]rune(strings.Map(unicode.ToLower, run)))
	})
}

func matchesAllByAccident(text string) bool {
	re, err := regexp.Compile(text)
	if err != nil || !re.MatchString("") || !re.MatchString("\x01 \x02") {
		return false
	}
	return strings.Trim(flags.ReplaceAllString(text, ""), ".*+^$()") != ""
}

func dropEmptyAlternatives(text string) string {
	var kept []byte
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '\\' && i+1 < len(text):
			kept = append(kept, text[i], text[i+1])
			i++
		case text[i] != '|':
			kept = append(kept, text[i])
		case i+1 < len(text) && !strings.ContainsRune("|)", rune(text[i+1])) && len(kept) > 0 && !opens(kept):
			kept = append(kept, '|')
		}
	}
	return string(kept)
}

func opens(text []byte) bool {
	s := string(text)
	return strings.HasSuffix(s, "(?:") || strings.HasSuffix(s, "(") && !strings.HasSuffix(s, `\(`)
}

// Confine keeps a pattern's flags, such as (?i), from reaching the patterns that Ginkgo joins to it.
func Confine(text string) string {
	if flags.MatchString(text) {
		return "(?:" + text + ")"
	}
	return text
}

// Err returns the fault as an error about a flag's value.
func (f Fault) Err(flag, text string) error {
	if f.Fixed == "" {
		return fmt.Errorf("%s=%s %s", flag, shellescape.Quote(text), f.Why)
	}
	return fmt.Errorf("%s=%s %s; write %s=%s", flag, shellescape.Quote(text), f.Why, flag, shellescape.Quote(f.Fixed))
}
