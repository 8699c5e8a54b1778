package tester

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kubetest/kubetest/internal/plaintext"
	"github.com/kubetest/kubetest/internal/suggest"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
)

const (
	// maxSpecsFile holds some 300,000 names of upstream's length.
	maxSpecsFile = 64 << 20
	// maxHints bounds the search for near names, which is quadratic.
	maxHints = 10
)

// ReadSpecsFile returns the names in a file that has one a line.
func ReadSpecsFile(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, driver.Usagef("--specs-file: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSpecsFile+1))
	if err != nil {
		return nil, driver.Usagef("--specs-file: %w", err)
	}
	if len(data) > maxSpecsFile {
		return nil, driver.Usagef("--specs-file=%s is larger than %d MiB", path, maxSpecsFile>>20)
	}
	text, err := plaintext.Decode(data)
	if err != nil {
		return nil, driver.Usagef("--specs-file=%s: %w", path, err)
	}
	if strings.ContainsRune(text, 0) {
		return nil, driver.Usagef("--specs-file=%s is not text; save it as UTF-8", path)
	}
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
	lines = slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
	if len(lines) == 0 {
		return nil, driver.Usagef("--specs-file=%s names no test; it takes one name a line, as kubetest list prints them", path)
	}
	return lines, nil
}

// resolve returns the names that the given ones stand for, and those that are unknown. One that is no test's
// exactly may be quoted, differ in spaces or colours, be copied from JUnit, or be a Go subtest's.
func (c catalog) resolve(given []string) (wanted map[string]bool, unknown []string) {
	exact, loose := map[string]bool{}, map[string][]string{}
	for _, test := range c.tests() {
		exact[test.Name] = true
		for _, form := range slices.Compact([]string{squeeze(test.Name), squeeze(test.Title)}) {
			loose[form] = append(loose[form], test.Name)
		}
	}
	wanted = map[string]bool{}
	for _, name := range given {
		text := strings.TrimSpace(name)
		if unquoted, err := strconv.Unquote(text); err == nil && !exact[name] && loose[squeeze(text)] == nil {
			name = unquoted
		}
		matches := loose[squeeze(strings.TrimPrefix(strings.TrimSpace(name), "[It] "))]
		top, _, _ := strings.Cut(text, "/")
		switch {
		case exact[name]:
			wanted[name] = true
		case len(matches) > 0:
			for _, match := range matches {
				wanted[match] = true
			}
		case strings.HasPrefix(top, "Test") && exact[top]:
			wanted[top] = true
		case !isComment(text, loose):
			unknown = append(unknown, name)
		}
	}
	return wanted, unknown
}

func (c catalog) unknownError(unknown []string, given int) error {
	var list strings.Builder
	for i, name := range unknown {
		fmt.Fprintf(&list, "\n  %s", name)
		if i < maxHints {
			list.WriteString(suggest.Hint(name, c.similar(name)))
		}
	}
	return driver.Failuref("the suite lacks %d of the %s given; see them all with kubetest list:%s",
		len(unknown), driver.Count(given, "name"), &list)
}

// isComment tells "# a remark" and "#a known test" from an unknown name such as "#1234 regression".
func isComment(line string, known map[string][]string) bool {
	rest := strings.TrimLeft(line, "#")
	first, _ := utf8.DecodeRuneInString(rest)
	return rest != line && (known[squeeze(rest)] != nil || !unicode.IsLetter(first) && !unicode.IsDigit(first))
}

// similar returns the few names that share the most words with text.
func (c catalog) similar(text string) []string {
	const few = 20
	words := strings.Fields(text)
	shared := map[string]int{}
	for _, test := range c.tests() {
		n := 0
		for _, word := range words {
			if strings.Contains(test.Name, word) {
				n++
			}
		}
		shared[test.Name] = n
	}
	names := c.names()
	slices.SortStableFunc(names, func(a, b string) int { return shared[b] - shared[a] })
	return names[:min(few, len(names))]
}

func squeeze(text string) string { return strings.Join(strings.Fields(plaintext.Clean(text)), " ") }
