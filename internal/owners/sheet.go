package owners

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/internal/plaintext"
)

const (
	// maxSize is some 60,000 rows; the largest known file has 1,000.
	maxSize = 8 << 20
	// maxTitleLines is how far down the header is looked for.
	maxTitleLines = 20
)

// sheet is CSV as a person or a spreadsheet saved it.
type sheet struct {
	text    string // with "\n" for every line end
	newline string // as it was
	marked  bool   // it needs a byte order mark to be opened as UTF-8
	comma   rune
	columns []string // in lower case
	records []record
}

type record struct {
	fields     []string
	line       int
	start, end int // in the sheet's text
}

func readSheet(data []byte) (sheet, error) {
	if len(data) > maxSize {
		return sheet{}, fmt.Errorf("the file is larger than %d MiB; use patterns rather than a row for each test", maxSize>>20)
	}
	decoded, err := plaintext.Decode(data)
	if err != nil {
		return sheet{}, err
	}
	s := sheet{text: decoded, newline: "\n", marked: decoded != string(data)}
	if strings.Contains(s.text, "\r\n") {
		s.newline = "\r\n"
	}
	s.text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(s.text)

	offset, line := 0, 0
	for text := range strings.Lines(s.text) {
		offset, line = offset+len(text), line+1
		if s.readHeader(text) {
			return s, s.readRecords(offset, line)
		}
		if line > maxTitleLines {
			break
		}
	}
	return sheet{}, errors.New(`line 1: no header names the columns "name" and "owner"; begin the file with name,owner,auto-assigned,sig`)
}

func (s *sheet) reader(text string) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = s.comma, -1, s.comma != '\t'
	return r
}

// readHeader reports whether line is the header, and takes the separator from it.
func (s *sheet) readHeader(line string) bool {
	for _, s.comma = range ",;\t|" {
		s.columns, _ = s.reader(line).Read() // a title need not be CSV
		for i, column := range s.columns {
			s.columns[i] = strings.NewReplacer("_", "-", " ", "-").Replace(strings.ToLower(strings.TrimSpace(column)))
		}
		if slices.Contains(s.columns, "name") && slices.Contains(s.columns, "owner") {
			return true
		}
	}
	return false
}

// readRecords reads what follows the header, which is on the given line and ends at offset.
func (s *sheet) readRecords(offset, line int) error {
	for _, column := range []string{"name", "owner"} {
		if slices.Contains(s.columns[slices.Index(s.columns, column)+1:], column) {
			return fmt.Errorf("line %d: the header has two columns named %q; remove one", line, column)
		}
	}
	r := s.reader(s.text[offset:])
	r.Comment = '#'
	for {
		start := offset + int(r.InputOffset())
		fields, err := r.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if broken, ok := errors.AsType[*csv.ParseError](err); ok {
			return fmt.Errorf(`line %d: %w; put the field in double quotes, and double each " in it`, line+broken.StartLine, broken.Err)
		} else if err != nil {
			return err
		}
		for s.text[start] == '\n' || s.text[start] == '#' { // lines that the reader passed over
			start += strings.IndexByte(s.text[start:], '\n') + 1
		}
		for i := range fields {
			fields[i] = strings.TrimSpace(fields[i])
		}
		if first, _ := r.FieldPos(0); strings.Join(fields, "") != "" {
			s.records = append(s.records, record{fields, line + first, start, offset + int(r.InputOffset())})
		}
	}
}

func (s *sheet) field(r record, column string) string {
	if i := slices.Index(s.columns, column); i >= 0 && i < len(r.fields) {
		return r.fields[i]
	}
	return ""
}

// rewrite returns the sheet without some records, given in order, and with new
// ones at its end. All else stays as it was, but that the result is UTF-8.
func (s *sheet) rewrite(remove []record, add []map[string]string) ([]byte, error) {
	var b strings.Builder
	from := 0
	for _, r := range remove {
		b.WriteString(s.text[from:r.start])
		from = r.end
	}
	b.WriteString(s.text[from:])
	if !strings.HasSuffix(b.String(), "\n") {
		b.WriteByte('\n')
	}
	w := csv.NewWriter(&b)
	w.Comma = s.comma
	records := make([][]string, len(add))
	for i, values := range add {
		for _, column := range s.columns {
			records[i] = append(records[i], values[column])
		}
	}
	err := w.WriteAll(records)
	text := strings.ReplaceAll(b.String(), "\n", s.newline)
	if s.marked {
		text = "\ufeff" + text
	}
	return []byte(text), err
}
