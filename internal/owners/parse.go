package owners

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxBroken is how many broken rows one error names.
const maxBroken = 20

// Parse reads an owners file: CSV whose header names the columns name and owner,
// and perhaps auto-assigned and sig. The error names each broken row by its line.
func Parse(data []byte) (*Table, error) {
	s, err := readSheet(data)
	if err != nil {
		return nil, err
	}
	t := &Table{sheet: s, exact: map[string][]*row{}}
	var errs []error
	seen := map[string]*row{}
	for _, record := range s.records {
		r, err := s.row(record)
		if err == nil {
			err = t.add(r, seen)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("line %d: %w", record.line, err))
			if len(errs) == maxBroken {
				break
			}
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	slices.SortStableFunc(t.patterns, func(a, b *row) int { return b.match.weight() - a.match.weight() })
	t.index = newIndex(t.patterns)
	return t, nil
}

func (s *sheet) row(rec record) (*row, error) {
	r := &row{name: s.field(rec, "name"), owner: s.field(rec, "owner"), record: rec}
	if sig := s.field(rec, "sig"); r.owner == "" && sig != "" {
		r.owner = "sig-" + strings.TrimPrefix(sig, "sig-")
	}
	quote := fmt.Sprintf("a name that holds %q must be in double quotes", s.comma)
	switch auto := s.field(rec, "auto-assigned"); {
	case len(rec.fields) > len(s.columns) && strings.Join(rec.fields[len(s.columns):], "") != "":
		return nil, fmt.Errorf("the row has %d fields and the header %d; %s", len(rec.fields), len(s.columns), quote)
	case !isFlag(auto):
		return nil, fmt.Errorf("auto-assigned is %.40q, not 0 or 1; %s", auto, quote)
	case r.name == "":
		return nil, errors.New("the row has no name; give a test's name, a pattern or DEFAULT")
	case r.owner == "":
		return nil, fmt.Errorf("%.80q has no owner; give one, such as sig-testing", r.name)
	}
	r.match = parseName(r.name)
	return r, nil
}

// isFlag accepts 0 and 1 however a spreadsheet formats them.
func isFlag(cell string) bool {
	n, err := strconv.ParseFloat(strings.ReplaceAll(cell, ",", "."), 64)
	return err == nil && (n == 0 || n == 1) || slices.Contains([]string{"", "true", "false", "yes", "no"}, strings.ToLower(cell))
}

func (t *Table) add(r *row, seen map[string]*row) error {
	key := r.match.text + "\n" + strings.Join(r.match.tags, "")
	isDefault := strings.EqualFold(r.name, defaultName)
	if isDefault {
		key = defaultName
	}
	t.rows = append(t.rows, r)
	switch earlier := seen[key]; {
	case earlier != nil && earlier.owner != r.owner:
		return fmt.Errorf("%.80q belongs to %.40q here and to %.40q on line %d; remove one of the rows",
			r.name, r.owner, earlier.owner, earlier.line)
	case earlier != nil:
		r.repeats = earlier.line
		return nil
	case isDefault:
		t.fallback = r
	case r.match.isPattern():
		t.patterns = append(t.patterns, r)
	default:
		t.exact[r.match.text] = append(t.exact[r.match.text], r)
	}
	seen[key] = r
	return nil
}
