package owners

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Listing is the tests of a job that are known before it runs.
type Listing struct {
	Names []string
	// Partial says that a run may report any other name too, as a command's JUnit does. Then no row is known to be dead.
	Partial bool
}

// Verify returns a problem for each test that no row but DEFAULT matches, and for each row that matches no test.
func (t *Table) Verify(tests Listing) (problems []error) {
	unowned, dead := t.audit(tests)
	for _, test := range unowned {
		problems = append(problems, fmt.Errorf("no row owns the test %q", test))
	}
	for _, r := range dead {
		if r.repeats > 0 {
			problems = append(problems, fmt.Errorf("line %d: %q repeats line %d", r.line, r.name, r.repeats))
		} else {
			problems = append(problems, fmt.Errorf("line %d: %q matches no test", r.line, r.name))
		}
	}
	return problems
}

func (t *Table) audit(tests Listing) (unowned []string, dead []*row) {
	if t == nil {
		return tests.Names, nil
	}
	used := map[*row]bool{t.fallback: true}
	listed := map[string]bool{}
	for _, testName := range tests.Names {
		test := parseName(testName)
		listed[test.text] = true
		r := t.find(test)
		used[r] = true
		if r == nil {
			unowned = append(unowned, testName)
		}
		// A pattern that more specific rows overrule still catches the next new test.
		for pattern := range t.covering(test) {
			used[pattern] = true
		}
	}
	for _, r := range t.rows {
		parent, _, isSubtest := strings.Cut(r.match.text, "/") // subtests cannot be listed
		mayMatch := tests.Partial || isSubtest && listed[parent]
		if r.repeats > 0 || !used[r] && !mayMatch {
			dead = append(dead, r)
		}
	}
	return unowned, dead
}

// Update returns the file mended so that Verify passes: dead rows go, and each
// unowned test gets an auto-assigned row for the owner that Owner falls back on.
// The other lines stay as they are. Empty data begins a new file.
func Update(data []byte, tests Listing) ([]byte, error) {
	if len(tests.Names) == 0 {
		return nil, errors.New("there are no tests, so every row would be removed")
	}
	if len(bytes.TrimSpace(data)) == 0 {
		data = []byte("name,owner,auto-assigned,sig\n")
	}
	t, err := Parse(data)
	if err != nil {
		return nil, err
	}
	unowned, dead := t.audit(tests)
	if len(unowned)+len(dead) == 0 {
		return data, nil
	}
	var remove []record
	for _, r := range dead {
		remove = append(remove, r.record)
	}
	var add []map[string]string
	added := map[string]bool{}
	for _, test := range slices.Sorted(slices.Values(unowned)) {
		rowName, owner := nameForRow(test), t.Owner(test)
		if owner == "" {
			return nil, fmt.Errorf("nobody can be given the test %q: tag it [sig-NAME], or add a row for it or a DEFAULT row", test)
		}
		if key := fmt.Sprint(parseName(rowName)); !added[key] {
			added[key] = true
			sig, isSig := strings.CutPrefix(owner, "sig-")
			if !isSig {
				sig = ""
			}
			add = append(add, map[string]string{"name": rowName, "owner": owner, "auto-assigned": "1", "sig": sig})
		}
	}
	return t.sheet.rewrite(remove, add)
}

// nameForRow spells a test's name so that it reads back as that name. An empty
// tag, which matching ignores, keeps it from being taken for a formula, a comment or DEFAULT.
func nameForRow(test string) string {
	test = strings.Join(strings.Fields(strings.ToValidUTF8(test, "\ufffd")), " ")
	text := untagged(test)
	if text == "" || strings.Contains(text, "*") || untagged(text) != text { // its tags keep a pattern narrow
		text = test
	}
	if text == "" || strings.ContainsAny(text[:1], "=+-@#") || strings.EqualFold(text, defaultName) {
		return "[] " + text
	}
	return text
}
