package image

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

// Check refuses a source that is not there. Relative paths start at dir.
func (s Source) Check(dir string) error {
	_, err := s.locate(dir)
	return err
}

// locate returns the source in the long form, with absolute paths that exist.
func (s Source) locate(dir string) (Source, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return s, err
	}
	var missing error
	found := s.MapPaths(func(file string) string {
		if !filepath.IsAbs(file) {
			file = filepath.Join(dir, file)
		}
		_, err := os.Stat(file)
		missing = cmp.Or(missing, err)
		return file
	})
	if missing != nil && s.Path == "" && strings.Contains(s.Short, ":") {
		missing = fmt.Errorf("%w; a program's path in the image starts with a slash, as in ./cmd:/manager", missing)
	}
	if err := cmp.Or(missing, found.complete()); err != nil {
		return s, usage.Errorf("image %s: %w", s.Name, err)
	}
	return found, nil
}

// complete fills in what the files tell.
func (s *Source) complete() error {
	file := s.Short
	s.Short = ""
	switch {
	case file == "":
	case s.Path != "":
		s.Go = file
	case !isDir(file) && isDockerfile(file), dockerfileIn(file) != "":
		s.Dockerfile = file
	case isGo(file):
		s.Go = file
	case !isDir(file), indexIn(file) != "":
		s.Archive = file
	default:
		return fmt.Errorf("%s holds no Go files, Dockerfile or OCI layout; name the main package, as in ./cmd:/manager", file)
	}
	if s.Go != "" && !isGo(s.Go) {
		return fmt.Errorf("%s holds no Go files, so there is no program to build", s.Go)
	}
	if s.Context != "" && !isDir(s.Context) {
		return errors.New("its context is not a directory")
	}
	if dir := cmp.Or(s.Dockerfile, s.Context); isDir(dir) {
		if s.Dockerfile = dockerfileIn(dir); s.Dockerfile == "" {
			return fmt.Errorf("%s holds no Dockerfile or Containerfile", dir)
		}
	}
	return nil
}

func dockerfileIn(dir string) string {
	for _, base := range []string{"Dockerfile", "Containerfile"} {
		if file := filepath.Join(dir, base); exists(file) {
			return file
		}
	}
	return ""
}

func isDockerfile(file string) bool {
	for word := range strings.SplitSeq(strings.ToLower(filepath.Base(file)), ".") {
		if word == "dockerfile" || word == "containerfile" {
			return true
		}
	}
	return false
}

// isGo reports whether file is a Go file, or a directory that has one.
func isGo(file string) bool {
	if !isDir(file) {
		return strings.HasSuffix(file, ".go")
	}
	children, _ := os.ReadDir(file)
	for _, child := range children {
		if strings.HasSuffix(child.Name(), ".go") {
			return true
		}
	}
	return false
}

func isDir(file string) bool {
	info, err := os.Stat(file)
	return err == nil && info.IsDir()
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}
