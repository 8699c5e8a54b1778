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

var (
	// entryStart matches the first line of what t.Log, t.Error or t.Skip writes.
	entryStart = regexp.MustCompile(`^    ([^\s:]+\.go):(\d+): `)
	logCall    = regexp.MustCompile(`\.Logf?\(`)
	// testifyFrame matches the trace that testify puts before its reason, and the indentation of the reason's lines.
	testifyFrame = regexp.MustCompile(`(?s)\A\s*Error Trace:\t.*?\n\tError: +\t|(?m)^\t(?: +\t)?`)
)

// entry is what one call of t.Log or t.Error wrote.
type entry struct {
	file string
	line int
	text []byte
}

// message begins with the reason, since reports show a message by its first line.
func (e entry) message() string {
	text := strings.TrimSpace(string(e.text))
	if strings.HasPrefix(text, "Error Trace:") {
		return testifyFrame.ReplaceAllString(text, "")
	}
	return text
}

// entries keeps the last entry of each of the last few lines of source that wrote one.
type entries struct {
	list []entry
	open bool // the last one may go on
}

func (e *entries) take(line []byte, begins bool) {
	const most = 32
	if rest, continues := bytes.CutPrefix(line, []byte("        ")); e.open && (continues || !begins) {
		last := &e.list[len(e.list)-1]
		last.text = append(last.text, rest[:min(len(rest), driver.MaxText+1-len(last.text))]...)
		return
	}
	m := entryStart.FindSubmatch(line[:min(len(line), 256)])
	if e.open = begins && m != nil; !e.open {
		return
	}
	added := entry{file: string(m[1]), text: bytes.Clone(line[len(m[0]):min(len(line), len(m[0])+driver.MaxText+1)])}
	added.line, _ = strconv.Atoi(string(m[2]))
	e.list = slices.DeleteFunc(e.list, func(old entry) bool { return old.file == added.file && old.line == added.line })
	e.list = append(e.list[max(0, len(e.list)-most+1):], added)
}

// reason returns what a skipped test said last.
func (e *entries) reason() string {
	text := ""
	if len(e.list) > 0 {
		text = strings.TrimSpace(string(e.list[len(e.list)-1].text))
	}
	return driver.Beginning(cmp.Or(text, "the test skipped itself"))
}

// failure returns why and where a test failed. Go prints t.Error as it prints t.Log, so the
// source in dir tells them apart. Without it, the last entry is the best that can be said.
func (e *entries) failure(dir string) (message, location string) {
	var texts []string
	for i, entry := range e.list {
		path := filepath.Join(dir, entry.file)
		source, known := sourceLine(path, entry.line)
		if known && logCall.Match(source) || !known && i < len(e.list)-1 {
			continue
		}
		if texts = append(texts, entry.message()); known && location == "" {
			location = path + ":" + strconv.Itoa(entry.line)
		}
	}
	return driver.Beginning(cmp.Or(strings.Join(texts, "\n"), "the test failed; see its output")), location
}

func sourceLine(path string, number int) (line []byte, found bool) {
	data, _ := os.ReadFile(path) // a binary may have come without its source
	for line := range bytes.Lines(data) {
		if number--; number == 0 {
			return line, true
		}
	}
	return nil, false
}
