package kubetest2

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/kubetest/kubetest/signals/proc"
)

const (
	parentRole = "kubetest2-parent"
	testerRole = "kubetest2-tester"
	testerName = "kubetest"
)

// holdProgram is the tester. Its arguments are the state directory, and those that the program gives.
func holdProgram(ctx context.Context, args []string) error {
	dir := state(args[0])
	if slices.Contains(args, "--help") {
		return nil
	}
	if err := save(dir, reportFile, os.Environ()); err != nil {
		return err
	}
	return dir.await(ctx, nil, 0, func() bool { return !dir.has(holdFile) })
}

// runProgram is the program's parent, which outlives the run to record how the program ends.
// Its arguments are the state directory and the program's command line.
func runProgram(ctx context.Context, args []string) error {
	dir := state(args[0])
	lock := flock.New(dir.path(lockFile))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if !dir.has(holdFile) {
		return nil
	}
	if err := save(dir, outcomeFile, outcome{Failure: "it was killed", Unfinished: true}); err != nil {
		return err
	}
	// After a signal the program runs its Down, whose time is for the deployer's Down to limit.
	ctx, interrupt := context.WithCancel(proc.WithScope(ctx, proc.Scope{Grace: math.MaxInt64}))
	defer interrupt()
	go func() {
		if dir.await(ctx, nil, 0, func() bool { return !dir.has(holdFile) }) == nil && !dir.has(reportFile) {
			interrupt() // it is still in Up
		}
	}()
	err := proc.Run(ctx, proc.Command{Path: args[1], Name: filepath.Base(args[1]), Args: args[2:], Output: os.Stdout})
	return save(dir, outcomeFile, dir.judge(err))
}

// judge goes by the program's JUnit file, which it creates before its first step and fills after its
// last. Its exit status says little: after a signal that is 0, whatever became of Down.
func (s state) judge(exit error) (o outcome) {
	if exit != nil {
		o.Failure = exit.Error()
	}
	var suite struct {
		Steps []struct {
			Name    string  `xml:"name,attr"`
			Failure *string `xml:"failure"`
		} `xml:"testcase"`
	}
	data, err := os.ReadFile(s.path(junitFile))
	if ended, failed := errors.AsType[*proc.Error](exit); errors.Is(err, fs.ErrNotExist) && !s.has(reportFile) {
		o.Removed = exit != nil && (!failed || ended.Cause == nil && ended.ExitCode > 0) // it did not start, or refused its flags
		return o
	}
	if xml.Unmarshal(data, &suite) != nil {
		return o
	}
	o.Removed = !s.has(reportFile) // unless it has the step Down, it ended before Up
	for _, step := range suite.Steps {
		if step.Name == "Down" {
			o.Removed = step.Failure == nil
		}
		if step.Failure != nil && step.Name == "Down" {
			o.DownFailure = cmp.Or(*step.Failure, "no reason was given")
		} else if step.Failure != nil {
			o.BuildFailed = step.Name == "Build"
			o.Failure = fmt.Sprintf("its %s failed: %s\n%s", step.Name, *step.Failure, o.Failure)
		}
	}
	return o
}
