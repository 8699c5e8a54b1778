// Package image turns the sources of --image into archives that a deployer can load, and pushes them to a registry.
package image

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/kubetest/kubetest/artifacts/events"
)

// Source says what an image is made from.
type Source struct {
	// Name is how manifests refer to the image, such as controller:latest.
	Name string
	// Path is a Go main package, an image archive, or a Dockerfile or its directory.
	Path string
	// Target is where a Go program goes in the image. It is empty unless the user gave one.
	Target string
}

// Parse checks one image of the job, whose source is PATH or PACKAGE:TARGET. It does no I/O.
func Parse(imageName, source string) (Source, error) {
	s := Source{Name: imageName, Path: source}
	if _, err := name.NewTag(imageName); err != nil {
		return s, usagef("image %q: want a name with an optional tag, such as controller:latest: %w", imageName, err)
	}
	if i := strings.LastIndex(source, ":/"); i >= 0 {
		s.Path, s.Target = source[:i], path.Clean(source[i+1:])
	}
	switch {
	case strings.Contains(source, "://"):
		return s, usagef("image %s: the source %q must be on this machine; save the image as an archive first", imageName, source)
	case s.Path == "":
		return s, usagef("image %s has no source; give a Go main package such as ./cmd:/manager, an image archive, or a directory with a Dockerfile", imageName)
	case s.Target != "" && strings.HasSuffix(source, "/"), s.Target == "/":
		return s, usagef("image %s: %q must end in the program's path in the image, as in ./cmd:/manager", imageName, source)
	}
	return s, nil
}

// Check refuses a source that is not there. Relative paths start at dir.
func (s Source) Check(dir string) error {
	_, _, err := s.locate(dir)
	return err
}

type form int

const (
	goProgram form = iota
	archive
	dockerfile
)

// locate returns what the source is, and its absolute path.
func (s Source) locate(dir string) (form, string, error) {
	file := s.Path
	if !filepath.IsAbs(file) {
		file = filepath.Join(dir, file)
	}
	file, err := filepath.Abs(file)
	if err != nil {
		return 0, "", err
	}
	info, err := os.Stat(file)
	if err != nil {
		if s.Target == "" && strings.Contains(s.Path, ":") {
			return 0, "", usagef("image %s: %w; a program's path in the image starts with a slash, as in ./cmd:/manager", s.Name, err)
		}
		return 0, "", usagef("image %s: %w", s.Name, err)
	}
	isGo := strings.HasSuffix(file, ".go") && !info.IsDir() || info.IsDir() && hasGoFiles(file)
	switch {
	case isGo && s.Target != "":
		return goProgram, file, nil
	case s.Target != "":
		return 0, "", usagef("image %s: %s holds no Go files, so there is no program to put at %s", s.Name, file, s.Target)
	case !info.IsDir() && isDockerfile(file):
		return dockerfile, file, nil
	case exists(filepath.Join(file, "Dockerfile")):
		return dockerfile, filepath.Join(file, "Dockerfile"), nil
	case exists(filepath.Join(file, "Containerfile")):
		return dockerfile, filepath.Join(file, "Containerfile"), nil
	case isGo:
		return goProgram, file, nil
	case !info.IsDir(), exists(filepath.Join(file, ociIndex)):
		return archive, file, nil
	}
	return 0, "", usagef("image %s: %s holds no Go files, Dockerfile or OCI layout; name the main package, as in ./cmd:/manager", s.Name, file)
}

func isDockerfile(file string) bool {
	for word := range strings.SplitSeq(strings.ToLower(filepath.Base(file)), ".") {
		if word == "dockerfile" || word == "containerfile" {
			return true
		}
	}
	return false
}

func hasGoFiles(dir string) bool {
	children, _ := os.ReadDir(dir)
	for _, child := range children {
		if strings.HasSuffix(child.Name(), ".go") {
			return true
		}
	}
	return false
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

// withTag spells out the tag that a name implies.
func withTag(imageName string) string {
	if strings.Contains(path.Base(imageName), ":") {
		return imageName
	}
	return imageName + ":latest"
}

func usagef(format string, args ...any) error {
	return events.Classify(events.Usage, fmt.Errorf(format, args...))
}
