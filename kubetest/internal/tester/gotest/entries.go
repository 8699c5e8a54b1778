package gotest

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
)

// maxEntry is more than a message holds, since its reason may come after a dump of values.
const maxEntry = 2 * driver.MaxText

var (
	// entryStart matches the first line of what t.Log, t.Error or t.Skip writes.
	entryStart = regexp.MustCompile(`^    ([^\s:]+\.go):(\d+): `)
	logCall    = regexp.MustCompile(`\.Logf?\(`)
)

// entry is what one call of t.Log or t.Error wrote.
type entry struct {
	file string
	line int
	text []byte
}

// path returns where the entry's file is, if it is the package's or -test.fullpath was given.
func (e *entry) path(dir string) string {
	if filepath.IsAbs(e.file) {
		return e.file
	}
	return filepath.Join(dir, e.file)
}

// entries keeps a test's first few errors, if Go marks them, and the last entry of each of the last few lines that wrote another.
type entries struct {
	errors, others []*entry
	open           *entry // it may go on
}

func (e *entries) take(line []byte, begins, isError bool) {
	const most = 32
	if rest, continues := bytes.CutPrefix(line, []byte("        ")); e.open != nil && (continues || !begins) {
		e.open.text = append(e.open.text, rest[:min(len(rest), maxEntry-len(e.open.text))]...)
		return
	}
	e.open = nil
	m := entryStart.FindSubmatch(line[:min(len(line), 1024)])
	if !begins || m == nil {
		return
	}
	added := &entry{file: string(m[1]), text: bytes.Clone(line[len(m[0]):min(len(line), len(m[0])+maxEntry)])}
	added.line, _ = strconv.Atoi(string(m[2]))
	e.open = added
	if !isError {
		e.others = slices.DeleteFunc(e.others, func(old *entry) bool { return old.file == added.file && old.line == added.line })
		e.others = append(e.others[max(0, len(e.others)-most+1):], added)
	} else if len(e.errors) < most {
		e.errors = append(e.errors, added)
	}
}

// reason returns what a skipped test said last.
func (e *entries) reason() string {
	text := ""
	if len(e.others) > 0 {
		text = strings.TrimSpace(string(e.others[len(e.others)-1].text))
	}
	return driver.Beginning(cmp.Or(text, "the test skipped itself"))
}

// failure returns why and where a test of the package in dir failed.
func (e *entries) failure(dir string) (message, location string) {
	failures := e.errors
	if len(failures) == 0 {
		failures = e.likelyErrors(dir)
	}
	var texts []string
	for _, entry := range failures {
		texts = append(texts, driver.Reason(string(entry.text)))
		if _, err := os.Stat(entry.path(dir)); err == nil && location == "" {
			location = entry.path(dir) + ":" + strconv.Itoa(entry.line)
		}
	}
	return driver.Beginning(cmp.Or(strings.Join(texts, "\n"), "the test failed; see its output")), location
}

// likelyErrors is for Go before 1.27, which prints t.Error as it prints t.Log. The source
// tells them apart. Without it, the last entry is the best that can be said.
func (e *entries) likelyErrors(dir string) (likely []*entry) {
	for i, entry := range e.others {
		source, known := sourceLine(entry.path(dir), entry.line)
		if known && !logCall.Match(source) || !known && i == len(e.others)-1 {
			likely = append(likely, entry)
		}
	}
	return likely
}

func sourceLine(path string, number int) (line []byte, found bool) {
	data, _ := os.ReadFile(path) // a binary may have come without its source
	for line := range bytes.Lines(data) {
		number--
		if number == 0 {
			return line, true
		}
	}
	return nil, false
}
