package rundir

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/internal/atomicfile"
)

// CoverageFile is the name of a run's Go coverage profile.
const CoverageFile = "coverage.out"

// MergeCoverage writes the sum of Go coverage profiles to a file, which may be one of them.
func MergeCoverage(to string, profiles ...string) error {
	sum, err := readCoverage(profiles)
	if err != nil {
		return err
	}
	return sum.write(to)
}

// coverage is a profile in the text format of go test -coverprofile.
type coverage struct {
	mode   string
	counts map[string]int64 // by "FILE:RANGE STATEMENTS"
}

func coverageFiles(parts []part) (files []string) {
	for _, p := range parts {
		if file := filepath.Join(p.dir, CoverageFile); exists(file) && !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	return files
}

func readCoverage(profiles []string) (coverage, error) {
	sum := coverage{counts: map[string]int64{}}
	for _, profile := range profiles {
		data, err := os.ReadFile(profile)
		if err != nil {
			return coverage{}, fmt.Errorf("merge coverage: %w", err)
		}
		n := 0
		for line := range strings.Lines(string(data)) {
			if n++; !sum.add(strings.TrimSpace(line)) {
				return coverage{}, fmt.Errorf("merge coverage: %s:%d is not a line of a Go coverage profile", profile, n)
			}
		}
	}
	return sum, nil
}

func (c *coverage) add(line string) bool {
	if mode, ok := strings.CutPrefix(line, "mode: "); ok {
		if c.mode != "set" { // counts that are added to flags are flags
			c.mode = mode
		}
		return true
	}
	space := strings.LastIndexByte(line, ' ')
	count, err := strconv.ParseInt(line[space+1:], 10, 64)
	if space < 0 || err != nil || c.mode == "" {
		return line == ""
	}
	c.counts[line[:space]] += count
	return true
}

// write does nothing if no profile was read.
func (c coverage) write(path string) error {
	if c.mode == "" {
		return nil
	}
	text := []byte("mode: " + c.mode + "\n")
	for _, block := range slices.Sorted(maps.Keys(c.counts)) {
		count := c.counts[block]
		if c.mode == "set" {
			count = min(count, 1)
		}
		text = fmt.Appendf(text, "%s %d\n", block, count)
	}
	return atomicfile.Write(path, text, 0o644)
}
