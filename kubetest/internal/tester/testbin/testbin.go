// Package testbin finds the tests in a Go test binary without starting it. Asking
// the binary would run its TestMain, which may need a cluster or even create one.
package testbin

import (
	"cmp"
	"debug/gosym"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Program is a test binary, and where it runs.
type Program struct {
	Path, Dir string
	Package   string // its import path, if known
	// Module and ModuleDir are known if we compiled it.
	Module, ModuleDir string
}

// Locate undoes -trimpath for a file of the program's module.
func (p Program) Locate(file string) string {
	if rest, trimmed := strings.CutPrefix(file, p.Module+"/"); trimmed && p.Module != "" && p.ModuleDir != "" {
		return filepath.Join(p.ModuleDir, rest)
	}
	return file
}

// Function is a test, a fuzz target or an example with output.
type Function struct {
	Name, File string
	Line       int
	// RunsSpecs says that it is taken to call Ginkgo's RunSpecs. If that is wrong, the verdict is still that of the binary.
	RunsSpecs bool
	// Harness marks the TestMain of a package that has nothing else. Go runs it, but does not report it as a test.
	Harness bool
}

// Contents is what a test binary holds.
type Contents struct {
	Package   string
	Functions []Function // sorted by name
	// HasRunSpecs says that RunSpecs is linked in, although no function may be seen to call it.
	HasRunSpecs bool
	// HasEnvtest says that it can start a control plane with controller-runtime's envtest.
	HasEnvtest bool
}

// ErrNotGoTest is a file that "go test -c" did not make, such as a script.
var ErrNotGoTest = errors.New("not a Go test binary")

const ginkgoPackage = "github.com/onsi/ginkgo/v2"

// testName is Go's rule: what follows the prefix must not begin in lower case.
var testName = regexp.MustCompile(`^(?:Test|Fuzz|Example)(?:[^\p{Ll}.\[][^.\[]*)?$`)

// Inspect reads the binary's table of functions, and the source for what that does not say.
func Inspect(program Program) (Contents, error) {
	table, err := functionTable(program.Path)
	if err != nil {
		return Contents{}, fmt.Errorf("read the functions of %s: %w", program.Path, err)
	}
	if table.LookupFunc("testing.MainStart") == nil && table.LookupFunc("testing.(*M).Run") == nil {
		return Contents{}, ErrNotGoTest
	}
	contents := Contents{
		HasRunSpecs: table.LookupFunc(ginkgoPackage+".RunSpecs") != nil,
		HasEnvtest:  table.LookupFunc("sigs.k8s.io/controller-runtime/pkg/envtest.(*Environment).Start") != nil,
	}
	src := newSource(program)
	for _, f := range table.Funcs {
		pkg, name := split(f.Name)
		if !testName.MatchString(name) {
			continue
		}
		file, line := testSource(table, f)
		if file == "" || name == "TestMain" && !src.takesT(file, name) {
			continue
		}
		contents.Functions = append(contents.Functions, Function{Name: name, File: file, Line: line})
		if unescaped, err := url.PathUnescape(pkg); err == nil {
			contents.Package = strings.TrimSuffix(unescaped, "_test")
		}
	}
	slices.SortStableFunc(contents.Functions, func(a, b Function) int { return cmp.Compare(a.Name, b.Name) })
	// A package and its external tests may both have a name, which then runs both.
	contents.Functions = slices.CompactFunc(contents.Functions, func(a, b Function) bool { return a.Name == b.Name })

	if contents.HasRunSpecs {
		for i, f := range contents.Functions {
			contents.Functions[i].RunsSpecs = len(contents.Functions) == 1 || src.runsSpecs(src.dirOf(f.File), f.Name)
		}
	} else if len(contents.Functions) == 0 {
		contents.Functions = src.harness()
	}
	return contents, nil
}

// testSource returns where a function is, if that is a test file. A short one may begin with code inlined from another file.
func testSource(table *gosym.Table, f gosym.Func) (file string, line int) {
	const short = 256
	for pc := f.Entry; pc < min(f.End, f.Entry+short); pc++ {
		if file, line, _ := table.PCToLine(pc); strings.HasSuffix(file, "_test.go") {
			return file, line
		}
	}
	return "", 0
}

// split cuts a symbol's name after its package, in whose last element dots are escaped.
func split(symbol string) (pkg, name string) {
	generic, _, _ := strings.Cut(symbol, "[")
	start := strings.LastIndexByte(generic, '/') + 1
	last, name, _ := strings.Cut(symbol[start:], ".")
	return symbol[:start] + last, name
}
