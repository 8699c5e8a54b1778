package tester

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/internal/suggest"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/tester/ginkgo"
	"github.com/kubetest/kubetest/kubetest/internal/tester/gobuild"
	"github.com/kubetest/kubetest/kubetest/internal/tester/testflag"
)

// Source says where a suite comes from. Without Binary or Package it is the built-in one. Its paths are absolute.
type Source struct {
	Binary  string // a Go test binary
	Package string // a directory or an import path; with "..." in it, several
	// Kubernetes and Node say that Binary is upstream's e2e.test or e2e_node.test, which the caller fetches.
	Kubernetes, Node bool
	// Ginkgo is the CLI for parallel runs. The default is one beside Binary, else the embedded one.
	Ginkgo string
	Args   []string // for the test binaries

	// Tags, comma-separated, add to those of GOFLAGS.
	Tags        string
	Race, Cover bool
}

// IsBuiltin reports whether the suite is the one compiled into this binary.
func (s Source) IsBuiltin() bool { return s.Binary == "" && s.Package == "" && !s.upstream() }

func (s Source) upstream() bool { return s.Kubernetes || s.Node }

func (s Source) build() gobuild.Options {
	return gobuild.Options{Pattern: s.Package, Tags: s.Tags, Race: s.Race, Cover: s.Cover}
}

// ParseSuite interprets the value of --suite.
func ParseSuite(value string) (Source, error) {
	if value == "" || value == "builtin" || value == "kubernetes" || value == "node" {
		return Source{Kubernetes: value == "kubernetes", Node: value == "node"}, nil
	}
	fixed := value
	if before, _, wild := strings.Cut(value, "..."); wild {
		dir, _ := filepath.Split(before)
		fixed = cmp.Or(dir, ".")
	}
	info, err := os.Stat(fixed)
	host, _, nested := strings.Cut(value, "/")
	switch {
	case err != nil && nested && strings.Contains(strings.Trim(host, "."), "."):
		return Source{Package: value}, nil
	case err != nil:
		return Source{}, driver.Usagef("--suite=%s is not builtin, kubernetes, node, a test binary or a Go package%s",
			value, suggest.Hint(value, []string{"builtin", "kubernetes", "node"}))
	case strings.HasSuffix(value, ".go") && !info.IsDir():
		return Source{}, driver.Usagef("--suite=%s is a source file; name its directory", value)
	case !info.IsDir() && info.Mode()&0o111 == 0:
		return Source{}, driver.Usagef("--suite=%s is not executable; run: chmod +x %s", value, shellescape.Quote(value))
	}
	path, err := filepath.Abs(value)
	if info.IsDir() {
		return Source{Package: path}, err
	}
	return Source{Binary: path}, err
}

// Describe returns the commands that would build and run a suite, with names in capitals for what is not yet known.
func Describe(source Source, selection Selection, parallel int) (lines []string) {
	suite := &ginkgo.Suite{CLI: source.Ginkgo, Args: testflag.Parse(source.Args)}
	suite.Program.Path = cmp.Or(source.Binary, "e2e.test")
	switch {
	case source.IsBuiltin():
		suite.Program.Path, suite.DefaultProcs = builtinName, builtinProcs
	case source.Package != "":
		suite.Program.Path = "suite.test"
		lines = append(lines, shellescape.QuoteCommand(gobuild.Describe(source.build(), suite.Program.Path)))
	case source.Node:
		suite.Program.Path = cmp.Or(source.Binary, "e2e_node.test")
	}
	filter := selection.within(source).filter()
	if selection.byName() {
		filter.Focus = []string{fmt.Sprintf("THE_%d_NAMES", len(selection.Names)+len(selection.Failed))}
	}
	return append(lines, suite.Describe(filter, parallel, source.Kubernetes || filepath.Base(source.Binary) == "e2e.test"))
}
