package tester

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/kubetest/kubetest/kubetest/internal/tester/command"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/tester/ginkgo"
	"github.com/kubetest/kubetest/kubetest/internal/tester/gobuild"
	"github.com/kubetest/kubetest/kubetest/internal/tester/gotest"
	"github.com/kubetest/kubetest/kubetest/internal/tester/testbin"
	"github.com/kubetest/kubetest/kubetest/internal/tester/testflag"
	"github.com/kubetest/kubetest/signals/proc"
)

// load returns a step's testers, having compiled what it names. A new kind of test is added here.
func (p *Plan) load(ctx context.Context, s *plannedStep) ([]driver.Tester, error) {
	dir, err := os.MkdirTemp(p.options.WorkDir, "step")
	if err != nil {
		return nil, err
	}
	if s.Command != nil {
		c := *s.Command
		c.Name, c.Wrappers = cmp.Or(c.Name, filepath.Base(c.Path)), dir
		return []driver.Tester{c}, command.WrapGo(dir)
	}
	source := s.Suite
	if source.Package == "" && (source.Race || source.Cover && (source.IsBuiltin() || source.upstream())) {
		return nil, driver.Usagef("--race and --cover are for a suite that kubetest compiles; name its packages with --suite")
	}
	s.profiles = filepath.Join(dir, "profiles")
	switch program := (testbin.Program{Path: source.Binary, Dir: filepath.Dir(source.Binary)}); {
	case source.IsBuiltin() || source.upstream():
		return p.loadOwn(source, dir)
	case source.Binary != "":
		s.coverDir = program.Dir
		return p.testersOf(ctx, s, program)
	}

	options := source.build()
	options.Dir, options.CacheDir, options.Env, options.Output = dir, p.options.CacheDir, s.CompileEnv, p.options.Output
	build, err := gobuild.Compile(ctx, options)
	if err != nil {
		return nil, err
	}
	s.leftOut = build.LeftOut
	if len(build.Programs) == 1 {
		s.coverDir = build.Programs[0].Dir
	}
	testers := make([][]driver.Tester, len(build.Programs))
	var inspecting errgroup.Group
	inspecting.SetLimit(min(runtime.GOMAXPROCS(0), 4)) // each holds a binary's table of functions
	for i, program := range build.Programs {
		inspecting.Go(func() (err error) {
			testers[i], err = p.testersOf(ctx, s, program)
			return err
		})
	}
	err = inspecting.Wait()
	return slices.Concat(testers...), err
}

// loadOwn returns a suite that kubetest supplies, which is Ginkgo alone and runs in the working directory.
func (p *Plan) loadOwn(source Source, dir string) (_ []driver.Tester, err error) {
	suite := p.ginkgoSuite(testbin.Program{Path: source.Binary}, source)
	if suite.Program.Dir, err = os.Getwd(); err == nil && source.IsBuiltin() {
		suite.Program.Path, suite.DefaultProcs = filepath.Join(dir, builtinName), builtinProcs
		err = os.Symlink(proc.Self("").Path, suite.Program.Path)
	}
	return []driver.Tester{suite}, err
}

func (p *Plan) ginkgoSuite(program testbin.Program, source Source) *ginkgo.Suite {
	suite := &ginkgo.Suite{
		Program: program, CLI: source.Ginkgo, WorkDir: p.options.WorkDir, Args: testflag.Parse(source.Args).Without(coverFlag),
	}
	beside := filepath.Join(filepath.Dir(source.Binary), "ginkgo")
	if info, err := os.Stat(beside); err == nil && source.Binary != "" && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
		suite.CLI = cmp.Or(suite.CLI, beside)
	}
	return suite
}

// testersOf returns a tester for a binary's Ginkgo specs, one for its plain tests, or both.
func (p *Plan) testersOf(ctx context.Context, s *plannedStep, program testbin.Program) (testers []driver.Tester, _ error) {
	contents, err := testbin.Inspect(program)
	if err != nil && !errors.Is(err, testbin.ErrNotGoTest) {
		return nil, err
	}
	program.Package = cmp.Or(program.Package, contents.Package)
	if contents.HasEnvtest {
		s.envtest.Store(true)
	}
	suite := p.ginkgoSuite(program, s.Suite)
	plain := &gotest.Package{Program: program, Args: suite.Args.Without("ginkgo.")}
	entry := &gotest.Package{Program: program, Args: plain.Args}
	for _, f := range contents.Functions {
		in, out := plain, entry
		if f.RunsSpecs {
			in, out = entry, plain
		}
		in.Functions, out.Others = append(in.Functions, f), append(out.Others, f.Name)
	}
	if err != nil || contents.HasRunSpecs && len(entry.Functions) == 0 {
		return []driver.Tester{suite}, nil // a script may stand for a suite, and TestMain may call RunSpecs
	}
	listing, err := entry.List(ctx, driver.Filter{}, driver.Environment{Variables: s.Variables})
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(listing.Tests, func(test driver.Test) bool { return test.Selected }) { // by -test.run
		suite.Entry, testers = entry, append(testers, suite)
	}
	if len(plain.Functions) > 0 {
		onlyEntries := testflag.Parse([]string{"-test.run=^(" + strings.Join(plain.Others, "|") + ")$"})
		suite.Args = append(suite.Args.Without("test.run"), onlyEntries...)
		testers = append(testers, plain)
	}
	return testers, nil
}
