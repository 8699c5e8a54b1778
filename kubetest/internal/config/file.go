package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/suggest"
)

const (
	// Version is that of the file's format.
	Version = 1

	// remedy covers the mistakes that patterns and editors lead to.
	remedy = "save the file as UTF-8, indent with spaces, not tabs, and put text with punctuation or backslashes in single quotes"

	largestFile = 1 << 20
	// mostValues stops aliases from multiplying a small file.
	mostValues   = 100_000
	mostProblems = 20
)

// File is a parsed kubetest.yaml.
type File struct {
	name     string
	common   *Document
	profiles map[string]*Document
}

// ParseFile reads a file of patches to d, whose paths start at dir. It checks keys and shapes, and leaves values to Apply.
func (d *Document) ParseFile(name, dir string, r io.Reader) (*File, error) {
	data, err := io.ReadAll(io.LimitReader(r, largestFile+1))
	if err == nil && len(data) > largestFile {
		err = errors.New("it is over 1 MiB, which no configuration needs")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var document, second yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	if err = decoder.Decode(&document); err == nil {
		err = decoder.Decode(&second)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		if before, _, found := strings.Cut(string(data), "\u00a0"); found {
			line := 1 + strings.Count(before, "\n")
			return nil, fmt.Errorf("%s: %w; line %d has a no-break space, which YAML does not take for a space", name, err, line)
		}
		return nil, fmt.Errorf("%s: %w; %s", name, err, remedy)
	}
	p := parser{file: &File{name: name, common: d.Blank(), profiles: map[string]*Document{}}, dir: dir}
	if len(second.Content) > 0 && !isNull(second.Content[0]) {
		p.fail(second.Content[0], "a second document begins; put alternatives under profiles")
	}
	if len(document.Content) > 0 {
		p.patch(p.file.common, document.Content[0], FromFile)
	}
	if err := p.problems.Err(); err != nil {
		return nil, err
	}
	return p.file, nil
}

// Profiles returns the names of the file's profiles.
func (f *File) Profiles() []string { return slices.Sorted(maps.Keys(f.profiles)) }

// Layers returns the patch that is common to all profiles, and then that of a profile, if one is named.
func (f *File) Layers(profile string) ([]*Document, error) {
	chosen, ok := f.profiles[profile]
	switch names := f.Profiles(); {
	case ok:
		return []*Document{f.common, chosen}, nil
	case profile == "":
		return []*Document{f.common}, nil
	case len(names) == 0:
		return nil, fmt.Errorf("--profile=%s: %s has no profiles", profile, f.name)
	default:
		return nil, fmt.Errorf("--profile=%s: %s has only %s%s", profile, f.name, strings.Join(names, ", "), suggest.Hint(profile, names))
	}
}

// MarshalYAML writes the given settings as ParseFile reads them.
func (d *Document) MarshalYAML() (any, error) {
	file := map[string]any{}
	for _, e := range d.Entries() {
		if !e.Says() || e.Is(noKey) {
			continue
		}
		switch value, _, _ := e.parts(); value.(type) {
		case *Steps, *deployers.Simulation:
			file[e.Key] = value
		default:
			if file[e.Key] = e.Words(); !e.repeatable() {
				file[e.Key] = e.Words()[0]
			}
		}
	}
	return file, nil
}
