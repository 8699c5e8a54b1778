package release

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/internal/suggest"
)

// Source is a place that binaries may come from.
type Source string

// The words of KUBETEST_SOURCES.
const (
	Official Source = "release"
	Conda    Source = "conda"
	Module   Source = "module"
)

// tarballs is the source of what came out of the user's own archives.
const tarballs Source = "tarball"

// builtIn is the source of the etcd that is a copy of Fetcher.Etcd.
const builtIn Source = "kubetest"

func defaultSources() []Source { return []Source{Official, Conda, Module} }

// ParseSources reads a value of KUBETEST_SOURCES; empty is the default order.
func ParseSources(value string) ([]Source, error) {
	var sources []Source
	var problems []error
	for word := range strings.SplitSeq(value, ",") {
		source := Source(strings.TrimSpace(word))
		switch {
		case source == "", slices.Contains(sources, source):
		case slices.Contains(defaultSources(), source):
			sources = append(sources, source)
		default:
			problems = append(problems, usagef("KUBETEST_SOURCES: unknown source %q (known: release, conda, module)%s",
				source, suggest.Hint(string(source), []string{"release", "conda", "module"})))
		}
	}
	if len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	return Fetcher{Sources: sources}.sources(), nil
}

func (f Fetcher) sources() []Source {
	if len(f.Sources) == 0 {
		return defaultSources()
	}
	return f.Sources
}

// program returns the first of names that is on the PATH of f.Env, or "".
func (f Fetcher) program(names ...string) string {
	for _, name := range names {
		for _, dir := range filepath.SplitList(f.getenv("PATH")) {
			if path := filepath.Join(dir, name); filepath.IsAbs(dir) && isExecutable(path) {
				return path
			}
		}
	}
	return ""
}

func isExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
