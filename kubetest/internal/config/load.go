package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

const (
	// FileName is the file that is read unless --config names another.
	FileName = "kubetest.yaml"
	// NoFile is the value of --config that reads none.
	NoFile = "none"
)

// Loader completes command lines from the environment and the file, which it reads once.
type Loader struct {
	Getenv func(string) string
	files  map[string]loaded
}

type loaded struct {
	file *File
	err  error
}

// Load returns the document of a command line and its further patches. Its Config is the absolute path of the
// file that was read, or "". The error has the faults of the environment and the file, which the document lacks.
func (l *Loader) Load(typed ...*Document) (*Document, error) {
	var problems usage.Problems
	variables := typed[0].variables(l.Getenv)
	choice, _ := Apply(slices.Concat([]*Document{variables}, typed)...) // the second Apply has these faults too
	patches := []*Document{variables}
	file, err := l.File(choice)
	problems.Add(err)
	path := ""
	if file != nil {
		layers, err := file.Layers(choice.Profile.Value)
		problems.Add(err)
		patches, path = append(layers, variables), Absolute(file.name)
	}
	// The command line's own faults were reported when it was parsed, and stand among the problems only once.
	d, err := Apply(slices.Concat(patches, typed)...)
	problems.Add(err)
	d.Config.Set(path, max(d.Config.Source, Implied))
	return d, problems.Err()
}

// File returns the file that a document names, or nil if there is no valid one.
func (l *Loader) File(d *Document) (*File, error) {
	if d.Config.Value == NoFile {
		if d.Profile.Typed() {
			return nil, fmt.Errorf("--profile needs a file, and --config is %s", NoFile)
		}
		return nil, nil
	}
	name := cmp.Or(d.Config.Value, FileName)
	read, known := l.files[name]
	if !known {
		read.file, read.err = readFile(name, d)
		if l.files == nil {
			l.files = map[string]loaded{}
		}
		l.files[name] = read
	}
	switch {
	case !errors.Is(read.err, fs.ErrNotExist) || d.Config.Value != "":
		return read.file, read.err
	case d.Profile.Value != "":
		return nil, fmt.Errorf("--profile=%s: there is no %s here; name the file with --config", d.Profile.Value, FileName)
	default:
		return nil, nil
	}
}

func readFile(name string, like *Document) (*File, error) {
	content, err := os.Open(Absolute(name))
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	defer content.Close()
	return like.ParseFile(name, filepath.Dir(Absolute(name)), content)
}
