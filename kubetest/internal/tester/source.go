// Package tester lists, selects and runs tests: any Ginkgo v2 suite, on one
// cluster or several, or any command. It holds what ran against what was planned.
package tester

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/internal/suggest"
	"github.com/kubetest/kubetest/signals/proc"
)

// Source says where a suite comes from. Without Binary or Package it is the built-in one. Its paths are absolute.
type Source struct {
	Binary  string // a Ginkgo v2 test binary
	Package string // a Go package's directory or import path
	// Kubernetes says that Binary is upstream's e2e.test, which the caller fetches.
	Kubernetes bool
	// Ginkgo is the CLI for parallel runs. The default is one beside Binary, else the embedded one.
	Ginkgo string
	Args   []string // for the suite

	// WorkDir is private scratch space that the caller removes. It holds sockets, so its path must be short.
	WorkDir string
	Env     []string  // for compiling and listing; nil is ours
	Output  io.Writer // of compiling and listing; may be nil
}

// IsBuiltin reports whether the suite is the one compiled into this binary.
func (s Source) IsBuiltin() bool { return s.Binary == "" && s.Package == "" && !s.Kubernetes }

// ParseSuite interprets the value of --suite.
func ParseSuite(value string) (Source, error) {
	if value == "" || value == "builtin" || value == "kubernetes" {
		return Source{Kubernetes: value == "kubernetes"}, nil
	}
	info, err := os.Stat(value)
	host, _, nested := strings.Cut(value, "/")
	switch {
	case strings.Contains(value, "..."):
		return Source{}, usagef("--suite=%s: a run has one suite; name its package", value)
	case err != nil && nested && strings.Contains(strings.Trim(host, "."), "."):
		return Source{Package: value}, nil
	case err != nil:
		return Source{}, usagef("--suite=%s is not builtin, kubernetes, a test binary or a Go package%s", value, suggest.Hint(value, []string{"builtin", "kubernetes"}))
	case strings.HasSuffix(value, ".go") && !info.IsDir():
		return Source{}, usagef("--suite=%s is a source file; name its directory", value)
	case !info.IsDir() && info.Mode()&0o111 == 0:
		return Source{}, usagef("--suite=%s is not executable; run: chmod +x %s", value, shellescape.Quote(value))
	}
	path, err := filepath.Abs(value)
	if info.IsDir() {
		return Source{Package: path}, err
	}
	return Source{Binary: path}, err
}

// Suite is a Ginkgo suite that is ready to list and run.
type Suite struct {
	source Source
	binary string
	dir    string // where it runs
	// launcher is the file that the Ginkgo CLI starts: the CLI wants a name
	// that ends in .test, and runs it in the directory that it is in.
	launcher string
	cli      string // "" is the embedded one

	invocations atomic.Int64
}

// Prepare compiles or links a suite.
func Prepare(ctx context.Context, source Source) (*Suite, error) {
	if source.Env == nil {
		source.Env = os.Environ()
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	s := &Suite{source: source, dir: dir, cli: source.Ginkgo}
	switch {
	case source.IsBuiltin():
		s.binary = filepath.Join(source.WorkDir, builtinName)
		s.launcher = s.binary
		return s, os.Symlink(proc.Self("").Path, s.binary)
	case source.Package != "":
		err = s.compile(ctx)
	default:
		s.adopt()
	}
	if err != nil {
		return nil, err
	}
	s.launcher = filepath.Join(source.WorkDir, "launch.test")
	script := fmt.Sprintf("#!/bin/sh\ncd %s && exec %s \"$@\"\n", shellescape.Quote(s.dir), shellescape.Quote(s.binary))
	return s, os.WriteFile(s.launcher, []byte(script), 0o700)
}

func (s *Suite) adopt() {
	s.binary = s.source.Binary
	if !s.source.Kubernetes { // whose directory is the cache
		s.dir = filepath.Dir(s.binary)
	}
	beside := filepath.Join(filepath.Dir(s.binary), "ginkgo")
	if info, err := os.Stat(beside); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
		s.cli = cmp.Or(s.cli, beside)
	}
}

func (s *Suite) compile(ctx context.Context) error {
	name := s.source.Package
	goCommand := proc.Command{Path: "go", Env: s.source.Env, Output: s.source.Output}
	target := name
	if filepath.IsAbs(name) { // a directory may belong to another module than the working directory does
		goCommand.Dir, target = name, "."
	}
	goCommand.Name, goCommand.Args = "go list", []string{"list", "-find", "-f", "{{.Dir}}", "--", target}
	var err error
	if s.dir, err = proc.Text(ctx, goCommand); err != nil {
		return unlessStopped(ctx, events.Usage, fmt.Errorf("find the suite %s: %w", name, err))
	}
	s.binary = filepath.Join(s.source.WorkDir, "suite.test")
	goCommand.Name, goCommand.Args = "go test -c", []string{"test", "-c", "-vet=off", "-o", s.binary, target}
	if err := proc.Run(ctx, goCommand); err != nil {
		return unlessStopped(ctx, events.TestFailure, fmt.Errorf("compile the suite %s: %w", name, err))
	}
	if _, err := os.Stat(s.binary); errors.Is(err, os.ErrNotExist) {
		return usagef("the package %s has no test files; if they need a build tag, set GOFLAGS=-tags=TAG", name)
	}
	return nil
}

// offlineEnv returns an environment in which a suite finds no cluster.
func (s *Suite) offlineEnv(scratch string) ([]string, error) {
	kubeconfig := filepath.Join(scratch, "kubeconfig")
	env := slices.DeleteFunc(slices.Clone(s.source.Env), func(entry string) bool {
		return strings.HasPrefix(entry, control.Variable+"=") || strings.HasPrefix(entry, "KUBERNETES_SERVICE_") || strings.HasPrefix(entry, "KUBERNETES_MASTER=")
	})
	return append(env, "KUBECONFIG="+kubeconfig, "ARTIFACTS="+scratch), os.WriteFile(kubeconfig, nil, 0o600)
}

func usagef(format string, args ...any) error {
	return events.Classify(events.Usage, fmt.Errorf(format, args...))
}

func failuref(format string, args ...any) error {
	return events.Classify(events.TestFailure, fmt.Errorf(format, args...))
}

// unlessStopped classifies err, unless ctx has ended: then the caller knows better whose failure it is.
func unlessStopped(ctx context.Context, class events.Class, err error) error {
	if ctx.Err() != nil {
		return err
	}
	return events.Classify(class, err)
}
