package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// isPath reports whether a value names a file, by the rule of its setting's "path" tag.
func isPath(rule, value, dir string) bool {
	dotted := value == "." || value == ".." || strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../")
	switch rule {
	case "always":
		return true
	case "unless-url":
		return !strings.Contains(value, "://")
	case "program":
		return strings.Contains(value, "/")
	case "package":
		_, err := os.Stat(filepath.Join(dir, strings.TrimSuffix(value, "...")))
		return dotted || err == nil && !slices.Contains([]string{"", "builtin", "kubernetes", "node"}, value)
	default:
		return rule == "dotted" && dotted
	}
}

// Under returns a relative path as one that starts at dir, if there is a dir.
func Under(dir, path string) string {
	if dir == "" || path == "" || filepath.IsAbs(path) || strings.HasPrefix(path, "~/") || strings.HasPrefix(path, "$") {
		return path
	}
	return filepath.Join(dir, path)
}

// ExpandHome expands the ~ that a shell leaves alone in --flag=~/path.
func ExpandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return path
}

// Absolute returns a path as the user means it.
func Absolute(path string) string {
	if abs, err := filepath.Abs(ExpandHome(path)); err == nil {
		return abs
	}
	return path
}

// Project returns the root of the working directory's git repository, else that directory.
func Project() string {
	here, err := filepath.EvalSymlinks(Absolute("."))
	if err != nil {
		return Absolute(".")
	}
	for dir := here; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return here
}

// Portable returns a path inside the project as it is typed from here, on any machine. Other text stays as it is.
func Portable(path string) string {
	if !filepath.IsAbs(path) {
		return path
	}
	here := Absolute(".")
	resolved, _ := filepath.EvalSymlinks(here)
	inner, err := filepath.Rel(here, path)
	fromRoot, rootErr := filepath.Rel(Project(), filepath.Join(resolved, inner))
	switch {
	case err != nil || rootErr != nil || !filepath.IsLocal(fromRoot):
		return path
	case inner == "." || inner == ".." || strings.HasPrefix(inner, "../"):
		return inner
	default:
		return "./" + inner
	}
}
