// Package gobuild compiles the tests of Go packages.
package gobuild

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/module"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/tester/testbin"
	"github.com/kubetest/kubetest/signals/proc"
)

// Options says what to compile, and how.
type Options struct {
	// Pattern is an absolute directory or an import path. Either may hold "...".
	Pattern     string
	Tags        string // comma-separated; they add to those of GOFLAGS
	Race, Cover bool

	Dir string // receives the binaries
	// CacheDir, if set, keeps them for the next time.
	CacheDir string
	Env      []string
	Output   io.Writer
}

// Build is the compiled packages.
type Build struct {
	Programs []testbin.Program
	// LeftOut, if set, names the build tags that more test files need.
	LeftOut string
}

// listed is what "go list" says of a package.
type listed struct {
	Dir, ImportPath                           string
	Module                                    struct{ Path, Dir string }
	TestGoFiles, XTestGoFiles, IgnoredGoFiles []string
	Error                                     *struct{ Err string }
}

func (p listed) hasTests() bool { return len(p.TestGoFiles)+len(p.XTestGoFiles) > 0 }

// Compile builds a binary for each package that has tests. One go command compiles them, in parallel.
func Compile(ctx context.Context, o Options) (Build, error) {
	dir, target := o.split()
	goCommand := func(args ...string) proc.Command {
		command := proc.Command{Name: "go " + args[0], Path: "go", Args: args, Dir: dir, Env: o.Env, Output: o.Output}
		if o.Race {
			command.Env = append(slices.Clone(o.Env), "CGO_ENABLED=1") // the race detector needs it
		}
		return command
	}
	goflags, err := proc.Text(ctx, goCommand("env", "GOFLAGS"))
	if err != nil {
		return Build{}, unlessStopped(ctx, events.Usage, fmt.Errorf("compiling the suite %s needs Go: %w", o.Pattern, err))
	}
	flags := o.flags(goflags)
	const fields = "Dir,ImportPath,Module,TestGoFiles,XTestGoFiles,IgnoredGoFiles,Error"
	find := slices.Concat([]string{"list", "-e", "-find", "-json=" + fields}, flags, []string{"--", target})
	packages, err := list(ctx, goCommand(find...))
	if err != nil {
		return Build{}, unlessStopped(ctx, events.Usage, fmt.Errorf("find the suite %s: %w", o.Pattern, err))
	}
	build := Build{LeftOut: leftOut(packages, dir, strings.HasSuffix(target, "/..."))}
	var untested []string
	for _, p := range packages {
		if !p.hasTests() {
			untested = append(untested, p.argument(dir))
		}
	}
	packages = slices.DeleteFunc(packages, func(p listed) bool { return !p.hasTests() })
	if len(packages) == 0 {
		return build, driver.Usagef("%s", strings.TrimSuffix(fmt.Sprintf("%s has no test files; %s", o.Pattern, build.LeftOut), "; "))
	}
	if _, chosen := valueOf(goflags, "ldflags"); !chosen {
		flags = append(flags, "-ldflags=-w") // linking is much quicker without a debugger's tables
	}
	if _, chosen := valueOf(goflags, "coverpkg"); o.Cover && !chosen && packages[0].Module.Path != "" {
		flags = append(flags, "-coverpkg="+packages[0].Module.Path+"/...") // end-to-end tests seldom share a package with what they test
	}
	kept := cache(o.CacheDir)
	defer kept.trim(maxCache)
	for i, round := range rounds(packages) {
		out := filepath.Join(o.Dir, strconv.Itoa(i))
		if err := os.MkdirAll(out, 0o700); err != nil {
			return build, err
		}
		args := slices.Concat([]string{"test", "-c", "-vet=off", "-o", out + "/"}, flags)
		for _, p := range round {
			args = append(args, p.argument(dir))
			kept.restore(entries(p, flags), filepath.Join(out, p.binaryName()))
			build.Programs = append(build.Programs, testbin.Program{
				Path: filepath.Join(out, p.binaryName()), Dir: p.Dir, Package: p.ImportPath, Module: p.Module.Path, ModuleDir: p.Module.Dir,
			})
		}
		if err := proc.Run(ctx, goCommand(args...)); err != nil {
			return build, unlessStopped(ctx, events.TestFailure, fmt.Errorf("compile the suite %s: %w", o.Pattern, err))
		}
		for _, p := range round {
			kept.keep(entries(p, flags), filepath.Join(out, p.binaryName()))
		}
	}
	if len(untested) > 0 { // "go test" fails if one of them does not compile
		if _, err := proc.Text(ctx, goCommand(slices.Concat([]string{"list", "-export"}, flags, untested)...)); err != nil {
			return build, unlessStopped(ctx, events.TestFailure, fmt.Errorf("compile the suite %s: %w", o.Pattern, err))
		}
	}
	slices.SortFunc(build.Programs, func(a, b testbin.Program) int { return strings.Compare(a.Package, b.Package) })
	return build, nil
}

// Describe returns the command that Compile amounts to.
func Describe(o Options, output string) []string {
	return slices.Concat([]string{"go", "test", "-c"}, o.flags(""), []string{"-o", output, o.Pattern})
}

// split returns where to run go and what to name there: a directory may belong to another module than ours does.
func (o Options) split() (dir, target string) {
	if !filepath.IsAbs(o.Pattern) {
		return "", o.Pattern
	}
	before, _, wild := strings.Cut(o.Pattern, "...")
	if !wild {
		return o.Pattern, "."
	}
	dir, _ = filepath.Split(before)
	return filepath.Clean(dir), "./" + o.Pattern[len(dir):]
}

func (o Options) flags(goflags string) (flags []string) {
	if o.Tags != "" {
		inherited, _ := valueOf(goflags, "tags") // which the flag would replace
		tags := strings.FieldsFunc(inherited+","+o.Tags, func(r rune) bool { return r == ',' || r == ' ' })
		flags = append(flags, "-tags="+strings.Join(tags, ","))
	}
	if o.Race {
		flags = append(flags, "-race")
	}
	if o.Cover {
		flags = append(flags, "-cover")
	}
	return flags
}

func valueOf(goflags, name string) (value string, found bool) {
	for word := range strings.FieldsSeq(goflags) {
		if v, ok := strings.CutPrefix(strings.TrimLeft(strings.Trim(word, `'"`), "-"), name+"="); ok {
			value, found = v, true
		}
	}
	return value, found
}

func list(ctx context.Context, command proc.Command) (packages []listed, _ error) {
	text, err := proc.Text(ctx, command)
	if err != nil {
		return nil, err
	}
	for d := json.NewDecoder(strings.NewReader(text)); d.More(); {
		var p listed
		if err := d.Decode(&p); err != nil {
			return nil, err
		}
		if p.Error != nil && !p.hasTests() && len(p.IgnoredGoFiles) == 0 {
			return nil, fmt.Errorf("go list: %s", p.Error.Err)
		}
		packages = append(packages, p)
	}
	return packages, nil
}

// argument names the package to a go command that runs in dir.
func (p listed) argument(dir string) string {
	if relative, err := filepath.Rel(dir, p.Dir); err == nil {
		return "./" + relative
	}
	return p.ImportPath
}

// binaryName is what "go test -c" calls the package's binary.
func (p listed) binaryName() string {
	name := path.Base(p.ImportPath)
	if prefix, major, ok := module.SplitPathVersion(p.ImportPath); ok && strings.HasPrefix(major, "/") && p.Module.Path != "" {
		name = path.Base(prefix)
	}
	return name + ".test"
}

// rounds divides packages so that no two binaries of a round have one name, which go refuses.
func rounds(packages []listed) (rounds [][]listed) {
	taken := map[string]int{}
	for _, p := range packages {
		n := taken[p.binaryName()]
		taken[p.binaryName()]++
		if n == len(rounds) {
			rounds = append(rounds, nil)
		}
		rounds[n] = append(rounds[n], p)
	}
	return rounds
}

// unlessStopped classifies err, unless ctx has ended: then the caller knows better whose failure it is.
func unlessStopped(ctx context.Context, class events.Class, err error) error {
	if ctx.Err() != nil {
		return err
	}
	if err != nil && proc.OutOfSpace(err) {
		class = events.Infrastructure
	}
	return events.Classify(class, err)
}
