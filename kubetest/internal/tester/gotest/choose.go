package gotest

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/tester/testflag"
)

// subtestFilter narrows a top-level test, by patterns in the syntax of -test.run.
type subtestFilter struct{ run, skip []string }

func (f subtestFilter) narrows() bool { return len(f.run)+len(f.skip) > 0 }

// path is one alternative of a pattern as "go test -run" reads it: the part before the first slash, and the rest.
type path struct {
	top  *regexp.Regexp
	rest string
}

// chooser applies a selection to top-level tests.
type chooser struct {
	matches, unskipped func(name string) bool
	focus, skip        []path // those that name subtests
	ownRun, ownSkip    []path // of -test.run and -test.skip
}

func newChooser(filter driver.Filter, args testflag.Args) (c chooser, err error) {
	if c.matches, err = filter.Matcher(); err != nil {
		return c, err
	}
	if c.unskipped, err = (driver.Filter{Skip: filter.Skip, Labels: filter.Labels}).Matcher(); err != nil {
		return c, err
	}
	c.focus, c.skip = subtestPaths(filter.Focus), subtestPaths(filter.Skip)
	run, _ := args.Lookup("test.run")
	skip, _ := args.Lookup("test.skip")
	if c.ownRun, err = parsePaths(run.Value, ""); err != nil {
		return c, err
	}
	c.ownSkip, err = parsePaths(skip.Value, "")
	return c, err
}

func (c chooser) test(name string) (selected bool, sub subtestFilter) {
	selected = c.matches(name)
	if !selected && c.unskipped(name) {
		sub.run = rests(c.focus, name)
		selected = len(sub.run) > 0
	}
	if own := rests(c.ownRun, name); len(c.ownRun) > 0 && len(own) == 0 {
		selected = false
	} else if len(sub.run) == 0 && !slices.Contains(own, "") {
		sub.run = own
	}
	sub.skip = append(rests(c.skip, name), rests(c.ownSkip, name)...)
	return selected && !slices.Contains(sub.skip, ""), sub
}

func rests(paths []path, name string) (rests []string) {
	for _, p := range paths {
		if p.top.MatchString(name) {
			rests = append(rests, p.rest)
		}
	}
	return rests
}

// subtestPaths reads patterns such as TestScale/up. What comes before the slash must
// match a test's whole name, since the pattern may be meant for specs with a slash in theirs.
func subtestPaths(patterns []string) (found []path) {
	for _, text := range patterns {
		paths, _ := parsePaths(text, "$") // a valid pattern whose parts are not names no subtest
		found = append(found, slices.DeleteFunc(paths, func(p path) bool { return p.rest == "" })...)
	}
	return found
}

// parsePaths splits a pattern at the bars and slashes outside brackets. An end of "$" anchors the first parts.
func parsePaths(text, end string) (paths []path, _ error) {
	if text == "" {
		return nil, nil
	}
	for _, alternative := range splitOutsideBrackets(text, '|') {
		parts := splitOutsideBrackets(alternative, '/')
		if end != "" {
			parts[0] = "^(?:" + parts[0] + ")" + end
		}
		top, err := regexp.Compile(parts[0])
		if err != nil {
			return nil, err
		}
		paths = append(paths, path{top, strings.Join(parts[1:], "/")})
	}
	return paths, nil
}

func splitOutsideBrackets(text string, separator byte) (parts []string) {
	start, depth, inClass := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '[' || c == ']':
			inClass = c == '['
		case inClass:
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == separator && depth == 0:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}
