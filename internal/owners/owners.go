// Package owners reads test_owners.csv, which says who answers for each test.
package owners

import (
	"iter"
	"regexp"
	"slices"
	"strings"
)

// defaultName is the name of the row that owns what no other row does.
const defaultName = "DEFAULT"

// Table is a parsed owners file. A nil Table has no rows.
type Table struct {
	sheet    sheet
	rows     []*row
	exact    map[string][]*row // by text
	patterns []*row            // the most specific first
	index    index
	fallback *row
}

type row struct {
	name, owner string
	match       name
	repeats     int // the line of an earlier row that says the same
	record
}

// name is a test's or a row's name, with case and spacing ironed out and its tags set apart.
type name struct {
	text string
	tags []string
}

var (
	tag    = regexp.MustCompile(`(?s)\[.*?\]|\{.*?\}`)
	sigTag = regexp.MustCompile(`\[(sig-[a-z0-9-]+)\]`)
)

func untagged(s string) string { return strings.Join(strings.Fields(tag.ReplaceAllString(s, "")), " ") }

func parseName(s string) name {
	s = strings.ToLower(strings.Join(strings.Fields(strings.ToValidUTF8(s, "\ufffd")), " "))
	tags := slices.DeleteFunc(tag.FindAllString(s, -1), func(t string) bool { return t[0] == '{' || t == "[]" })
	return name{untagged(s), tags}
}

func (n name) isPattern() bool {
	return strings.Contains(n.text, "*") || n.text == "" && len(n.tags) > 0
}

// weight is how much a pattern spells out.
func (n name) weight() int {
	return len(n.text) - strings.Count(n.text, "*") + len(strings.Join(n.tags, ""))
}

func (n name) hasTags(tags []string) bool {
	return !slices.ContainsFunc(tags, func(t string) bool { return !slices.Contains(n.tags, t) })
}

// covers reports whether the pattern n matches test.
func (n name) covers(test name) bool {
	return test.hasTags(n.tags) && (n.text == "" || glob(n.text, test.text))
}

// glob matches text against a pattern in which only * is special.
func glob(pattern, text string) bool {
	literal, pattern, more := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, literal)
	for ok && more {
		if literal, pattern, more = strings.Cut(pattern, "*"); !more {
			return strings.HasSuffix(text, literal)
		}
		_, text, ok = strings.Cut(text, literal)
	}
	return ok && text == ""
}

// Owner returns the owner of a test: that of the row with its name, or of the
// most specific pattern that matches it; else that of its top-level Go test;
// else the sig in its [sig-NAME] tag; else the owner of the DEFAULT row; else "".
func (t *Table) Owner(testName string) string {
	if row := t.find(parseName(testName)); row != nil {
		return row.owner
	}
	if parent, _, isSubtest := strings.Cut(testName, "/"); isSubtest && strings.HasPrefix(parent, "Test") {
		return t.Owner(parent)
	}
	if sig := sigTag.FindStringSubmatch(testName); sig != nil {
		return sig[1]
	}
	if t != nil && t.fallback != nil {
		return t.fallback.owner
	}
	return ""
}

func (t *Table) find(test name) *row {
	if t == nil {
		return nil
	}
	if rows := t.exact[test.text]; len(rows) > 0 {
		// Tags only choose between rows of one text.
		return slices.MaxFunc(rows, func(a, b *row) int { return a.fit(test) - b.fit(test) })
	}
	for row := range t.covering(test) {
		return row
	}
	return nil
}

// covering yields the patterns that match test, the most specific first.
func (t *Table) covering(test name) iter.Seq[*row] {
	return func(yield func(*row) bool) {
		for _, i := range t.index.candidates(test) {
			if row := t.patterns[i]; row.match.covers(test) && !yield(row) {
				return
			}
		}
	}
}

func (r *row) fit(test name) int {
	if !test.hasTags(r.match.tags) {
		return -1
	}
	return len(r.match.tags)
}
