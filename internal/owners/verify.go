package owners

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Verify returns a problem for each spec that no row but DEFAULT matches, and for each row that matches no spec.
func (t *Table) Verify(specNames []string) (problems []error) {
	unowned, dead := t.audit(specNames)
	for _, spec := range unowned {
		problems = append(problems, fmt.Errorf("no row owns the spec %q", spec))
	}
	for _, r := range dead {
		if r.repeats > 0 {
			problems = append(problems, fmt.Errorf("line %d: %q repeats line %d", r.line, r.name, r.repeats))
		} else {
			problems = append(problems, fmt.Errorf("line %d: %q matches no spec", r.line, r.name))
		}
	}
	return problems
}

func (t *Table) audit(specNames []string) (unowned []string, dead []*row) {
	if t == nil {
		return specNames, nil
	}
	used := map[*row]bool{t.fallback: true}
	for _, specName := range specNames {
		spec := parseName(specName)
		r := t.find(spec)
		if used[r] = true; r == nil {
			unowned = append(unowned, specName)
		}
		// A pattern that more specific rows overrule still catches the next new spec.
		for pattern := range t.covering(spec) {
			used[pattern] = true
		}
	}
	for _, r := range t.rows {
		if r.repeats > 0 || !used[r] {
			dead = append(dead, r)
		}
	}
	return unowned, dead
}

// Update returns the file mended so that Verify passes: dead rows go, and each
// unowned spec gets an auto-assigned row for the owner that Owner falls back on.
// The other lines stay as they are. Empty data begins a new file.
func Update(data []byte, specNames []string) ([]byte, error) {
	if len(specNames) == 0 {
		return nil, errors.New("there are no specs, so every row would be removed")
	}
	if len(bytes.TrimSpace(data)) == 0 {
		data = []byte("name,owner,auto-assigned,sig\n")
	}
	t, err := Parse(data)
	if err != nil {
		return nil, err
	}
	unowned, dead := t.audit(specNames)
	if len(unowned)+len(dead) == 0 {
		return data, nil
	}
	var remove []record
	for _, r := range dead {
		remove = append(remove, r.record)
	}
	var add []map[string]string
	added := map[string]bool{}
	for _, spec := range slices.Sorted(slices.Values(unowned)) {
		rowName, owner := nameForRow(spec), t.Owner(spec)
		if owner == "" {
			return nil, fmt.Errorf("nobody can be given the spec %q: tag it [sig-NAME], or add a row for it or a DEFAULT row", spec)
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

// nameForRow spells a spec's name so that it reads back as that name. An empty
// tag, which matching ignores, keeps it from being taken for a formula, a comment or DEFAULT.
func nameForRow(spec string) string {
	spec = strings.Join(strings.Fields(strings.ToValidUTF8(spec, "\ufffd")), " ")
	text := untagged(spec)
	if text == "" || strings.Contains(text, "*") || untagged(text) != text { // its tags keep a pattern narrow
		text = spec
	}
	if text == "" || strings.ContainsAny(text[:1], "=+-@#") || strings.EqualFold(text, defaultName) {
		return "[] " + text
	}
	return text
}
