// Package settings gives flags the values that the command line leaves open: from
// the environment, and from a file whose keys are the flags' names.
package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/kubetest/kubetest/internal/suggest"
	"github.com/kubetest/kubetest/kubetest/internal/job"
)

const (
	// Version is that of the file's format.
	Version = 1
	// StepsKey is the one key that no flag stands for.
	StepsKey = "steps"

	// remedy covers the mistakes that patterns and editors lead to.
	remedy = "save the file as UTF-8, indent with spaces, not tabs, and put text with punctuation or backslashes in single quotes"

	largestFile = 1 << 20
	// mostValues stops aliases from multiplying a small file.
	mostValues   = 100_000
	mostProblems = 20
)

// Setting is the value of one flag, and where it was found.
type Setting struct {
	Flag   string
	Values []string // one, unless the flag is repeatable
	Origin string
	// Steps is the value of StepsKey.
	Steps []job.Step
}

// Keyed reports whether a flag takes KEY=VALUE settings, which a file writes as a mapping, and which layers add to.
func Keyed(flag string) bool {
	return slices.Contains([]string{"option", "env", "image", "matrix"}, flag)
}

// Key returns the file's name for a flag.
func Key(flag string) string {
	if flag == "image" {
		return "images"
	}
	return flag
}

// File is a parsed kubetest.yaml.
type File struct {
	name     string
	common   []Setting
	profiles map[string][]Setting
}

// Parse reads a file whose keys are the names of flags. It checks keys and shapes, not values.
func Parse(name string, r io.Reader, flags []*pflag.Flag) (*File, []error) {
	data, err := io.ReadAll(io.LimitReader(r, largestFile+1))
	if err == nil && len(data) > largestFile {
		err = errors.New("it is over 1 MiB, which no configuration needs")
	}
	if err != nil {
		return nil, []error{fmt.Errorf("%s: %w", name, err)}
	}
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	if err = decoder.Decode(&document); err == nil {
		err = decoder.Decode(&second)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		if before, _, found := strings.Cut(string(data), "\u00a0"); found {
			return nil, []error{fmt.Errorf("%s: %w; line %d has a no-break space, which YAML does not take for a space", name, err, 1+strings.Count(before, "\n"))}
		}
		return nil, []error{fmt.Errorf("%s: %w; %s", name, err, remedy)}
	}
	p := parser{file: &File{name: name, profiles: map[string][]Setting{}}, flags: flags}
	if len(second.Content) > 0 && !isNull(second.Content[0]) {
		p.fail(second.Content[0], "a second document begins; put alternatives under profiles")
	}
	if len(document.Content) > 0 {
		p.file.common = p.settings(document.Content[0], true)
	}
	return p.file, p.problems
}

// Profiles returns the names of the file's profiles.
func (f *File) Profiles() []string { return slices.Sorted(maps.Keys(f.profiles)) }

// Layers returns the settings of a profile, if one is named, and then those common to all.
func (f *File) Layers(profile string) ([][]Setting, error) {
	chosen, ok := f.profiles[profile]
	switch names := f.Profiles(); {
	case ok || profile == "":
		return [][]Setting{chosen, f.common}, nil
	case len(names) == 0:
		return nil, fmt.Errorf("--profile=%s: %s has no profiles", profile, f.name)
	default:
		return nil, fmt.Errorf("--profile=%s: %s has only %s%s", profile, f.name, strings.Join(names, ", "), suggest.Hint(profile, names))
	}
}

// Repeatable reports whether a flag takes a list.
func Repeatable(flag *pflag.Flag) bool {
	_, ok := flag.Value.(pflag.SliceValue)
	return ok
}
