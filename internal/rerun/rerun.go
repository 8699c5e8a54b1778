// Package rerun spells the command that runs one spec again.
package rerun

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"al.essio.dev/pkg/shellescape"
)

// Command returns a line for a POSIX shell: base, with a --focus that matches
// the named spec and no other name. A test command or script, which has no
// suite, is repeated whole. Without a base there is no command.
func Command(base []string, suite, name string) string {
	if len(base) == 0 {
		return ""
	}
	if suite == "" || slices.ContainsFunc(base, func(arg string) bool { return arg == "--test-cmd" || strings.HasPrefix(arg, "--test-cmd=") }) {
		return shellescape.QuoteCommand(base)
	}
	return shellescape.QuoteCommand(base) + " --focus=" + shellescape.Quote(Focus(suite, name))
}

// Focus returns the pattern for exactly one spec. What would not survive being
// shown and pasted, or would look like a slip of the keyboard, is given by its code.
func Focus(suite, name string) string {
	var b strings.Builder
	for _, r := range regexp.QuoteMeta(suite + " " + name) {
		if !unicode.IsPrint(r) || r == unicode.ReplacementChar || unicode.In(r, unicode.Pi, unicode.Pf) {
			fmt.Fprintf(&b, `\x{%x}`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return "^" + b.String() + "$"
}
