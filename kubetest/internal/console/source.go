package console

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// repository finds a failure's source line in a checkout.
type repository struct {
	root string
	// bases are the directories that the end of a source path may be relative to, the innermost first.
	bases []string
}

// findRepository returns the checkout that holds the working directory, or else the workspace itself.
func findRepository(workspace string) repository {
	var bases []string
	dir, _ := os.Getwd() // without it there is the workspace
	for ; isBelow(workspace, dir); dir = filepath.Dir(dir) {
		bases = append(bases, dir)
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil || dir == filepath.Dir(dir) {
			return repository{dir, bases}
		}
	}
	return repository{workspace, append(bases, workspace)}
}

func isBelow(dir, path string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}

// sourceLine returns a location's file relative to the repository. Go names a file by its absolute
// path, by its import path when built with -trimpath, or by its name alone in a plain test's package.
func (r repository) sourceLine(location, pkg string) (file string, line int, ok bool) {
	colon := strings.LastIndexByte(location, ':')
	line, err := strconv.Atoi(location[colon+1:])
	if colon < 0 || err != nil {
		return "", 0, false
	}
	file = location[:colon]
	if filepath.IsAbs(file) && isBelow(r.root, file) {
		file, err = filepath.Rel(r.root, file)
		return file, line, err == nil
	}
	if !strings.Contains(file, "/") {
		file = filepath.Join(pkg, file)
	}
	// A path with a version is that of a dependency, whatever its end resembles.
	for more := !strings.Contains(file, "@v"); more; _, file, more = strings.Cut(file, "/") {
		for _, base := range r.bases {
			if info, err := os.Stat(filepath.Join(base, file)); err == nil && info.Mode().IsRegular() && filepath.IsLocal(file) {
				file, err = filepath.Rel(r.root, filepath.Join(base, file))
				return file, line, err == nil
			}
		}
	}
	return "", 0, false
}
