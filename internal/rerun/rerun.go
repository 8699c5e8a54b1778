// Package rerun spells the command that runs one test again.
package rerun

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/artifacts/events"
)

// Line returns the command that repeats a test of r, for a POSIX shell, or "" if r does not say how it was run.
// A test that cannot be selected, such as a case of a test command, is repeated with the whole run.
func Line(r events.Result, test events.Test) string {
	command := r.RerunCommand(test)
	switch {
	case len(command) == 0:
		return ""
	case test.Rerun != nil:
		command = slices.Concat(command[:flagsEnd(command)], test.Rerun, command[flagsEnd(command):])
	case test.Suite != "":
		focus := []string{"--focus=" + Pattern(test.Suite+" "+test.Name)}
		command = slices.Concat(command[:flagsEnd(command)], focus, command[flagsEnd(command):])
	}
	words := make([]string, len(command))
	for i, word := range command {
		words[i] = shellescape.Quote(word)
		if flag, value, ok := strings.Cut(word, "="); ok && strings.HasPrefix(flag, "--") && shellescape.Quote(flag) == flag {
			words[i] = flag + "=" + shellescape.Quote(value)
		}
	}
	return strings.Join(words, " ")
}

// flagsEnd returns the place of the "--" before a test command, or the length of command.
func flagsEnd(command []string) int {
	if i := slices.Index(command, "--"); i >= 0 {
		return i
	}
	return len(command)
}

// Pattern returns the regular expression for exactly this text. What would not survive being
// shown and pasted, or would look like a slip of the keyboard, is given by its code.
func Pattern(text string) string {
	var b strings.Builder
	for _, r := range regexp.QuoteMeta(text) {
		if !unicode.IsPrint(r) || r == unicode.ReplacementChar || unicode.In(r, unicode.Pi, unicode.Pf) {
			fmt.Fprintf(&b, `\x{%x}`, r)
		} else {
			b.WriteRune(r)
		}
	}
	// A CI system would read "##[" as the start of a command, and the console would have to change it.
	return "^" + strings.ReplaceAll(b.String(), "##", `#\x{23}`) + "$"
}
