// Package gotest is the tester for the plain tests of a Go test binary, whatever
// library they use. Top-level tests are listed, and subtests reported as their parts.
package gotest

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/tester/testbin"
	"github.com/kubetest/kubetest/kubetest/internal/tester/testflag"
	"github.com/kubetest/kubetest/signals/proc"
)

// maxPattern stays below Linux's limit of 128 KiB for one argument.
const maxPattern = 120 << 10

// Package is the plain tests of a test binary.
type Package struct {
	Program   testbin.Program
	Functions []testbin.Function
	// Others are the names of the binary's remaining tests, which must not run.
	Others []string
	Args   testflag.Args

	subtests []subtestFilter // by function
}

// List starts nothing: the functions were read from the binary.
func (p *Package) List(_ context.Context, filter driver.Filter, env driver.Environment) (driver.Listing, error) {
	choose, err := newChooser(filter, testflag.Parse(env.Variables.ExpandAll(p.Args.Words())))
	if err != nil {
		return driver.Listing{}, events.Classify(events.Usage, err)
	}
	listing := driver.Listing{Package: p.Program.Package}
	p.subtests = make([]subtestFilter, len(p.Functions))
	for i, f := range p.Functions {
		test := driver.Test{
			Name: f.Name, Title: f.Name, Labels: []string{}, Location: fmt.Sprintf("%s:%d", p.Program.Locate(f.File), f.Line),
		}
		test.Selected, p.subtests[i] = choose.test(f.Name)
		listing.Tests = append(listing.Tests, test)
	}
	return listing, nil
}

// Run starts the binary once, and again for the tests that another's crash or hang kept from running.
func (p *Package) Run(ctx context.Context, batch driver.Batch) error {
	var problems []error
	for start, left := 1, batch.Tests; len(left) > 0 && ctx.Err() == nil; start++ {
		taken, filters := p.take(left)
		again, err := p.start(ctx, batch, start, left[:taken], filters)
		problems, left = append(problems, err), append(again, left[taken:]...)
	}
	return errors.Join(problems...)
}

// take returns the flags that choose as many of the first tests as a command line holds, and how many that is.
func (p *Package) take(tests []int) (taken int, flags []string) {
	var whole, run, skip []string
	for size := 0; taken < len(tests) && size < maxPattern; taken++ {
		name, sub := regexp.QuoteMeta(p.Functions[tests[taken]].Name), p.subtests[tests[taken]]
		if len(sub.run) == 0 {
			whole, size = append(whole, name), size+len(name)+1
		}
		for _, text := range sub.run {
			run, size = append(run, "^"+name+"$/"+text), size+len(name)+len(text)+4
		}
		for _, text := range sub.skip {
			skip, size = append(skip, "^"+name+"$/"+text), size+len(name)+len(text)+4
		}
	}
	if len(tests) == len(p.Functions) && !slices.ContainsFunc(p.subtests, subtestFilter.narrows) {
		// All of them need no list, however many they are.
		taken, whole = len(tests), nil
		if len(p.Others) > 0 {
			skip = []string{"^(" + strings.Join(p.Others, "|") + ")$"}
		}
	}
	if len(whole) > 0 {
		run = append(run, "^("+strings.Join(whole, "|")+")$")
	}
	if len(run) > 0 {
		flags = append(flags, "-test.run="+strings.Join(run, "|"))
	}
	if len(skip) > 0 {
		flags = append(flags, "-test.skip="+strings.Join(skip, "|"))
	}
	return taken, flags
}

// start runs the binary once, and returns the tests to start again.
func (p *Package) start(ctx context.Context, batch driver.Batch, number int, tests []int, filters []string) (again []int, _ error) {
	own := batch.Variables.ExpandAll(p.Args.Without("test.v", "test.run", "test.skip").Words())
	args := slices.Concat([]string{"-test.paniconexit0", "-test.v=test2json"}, filters, own)
	if batch.Profiles != "" {
		args = append(args, "-test.coverprofile="+filepath.Join(batch.Profiles, fmt.Sprintf("%d-%d", batch.Number, number)))
	}
	watched, watchdog := driver.NewWatchdog[*test](ctx, batch.Timeout)
	t := newTranscript(p, batch, tests, watchdog)
	exit := batch.Supervise(watched, proc.Command{
		Name: p.Program.Package, Path: p.Program.Path, Args: args, Dir: p.Program.Dir,
		Env: batch.Env, Stdin: batch.Stdin(), Output: t, QuitAtDeadline: true,
	})
	return t.conclude(ctx, exit)
}
