// Package command is the tester for any program. The command is one planned
// test, and the cases of the JUnit files that it writes are its subtests.
package command

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/signals/proc"
)

// linger is how long what a command leaves running may take to end, as a pipeline's last process does.
const linger = 3 * time.Second

// Command is a test that cannot be listed. Without a Path, it is the cluster's OwnTest.
type Command struct {
	Name, Path string
	Args       []string
	Dir        string
	// Unfiltered commands run whatever the patterns and labels select. Others are matched by Name.
	Unfiltered bool
	// Wrappers is a directory that WrapGo has filled.
	Wrappers string
}

// List returns the command as one test.
func (c Command) List(_ context.Context, filter driver.Filter, _ driver.Environment) (driver.Listing, error) {
	matches, err := filter.Matcher()
	if err != nil {
		return driver.Listing{}, events.Classify(events.Usage, err)
	}
	test := driver.Test{Name: c.Name, Title: c.Name, Labels: []string{}, Selected: c.Unfiltered || matches(c.Name)}
	return driver.Listing{Tests: []driver.Test{test}, Unfiltered: c.Unfiltered}, nil
}

// Run judges the command by its exit status, its output and its JUnit files.
func (c Command) Run(ctx context.Context, batch driver.Batch) error {
	if c.Path == "" {
		return batch.Cluster.OwnTest(ctx, batch)
	}
	var (
		self   driver.Key
		result = events.Test{Status: events.Running, Started: time.Now()}
		output = newReading()
		exit   error
	)
	log := batch.Recorder.Log(self)
	defer log.Close()
	batch.Recorder.Report(self, result)
	command := proc.Typed(append([]string{c.Path}, batch.Variables.ExpandAll(c.Args)...), c.Dir, honestGoTest(batch.Env, c.Wrappers))
	command.Name, command.Stdin, command.Output, command.Linger = c.Name, batch.Stdin(), driver.Tee{batch.Output, log, output}, linger
	files, err := batch.Reports.Watch(func() { exit = batch.Supervise(ctx, command) })
	if err != nil {
		err = events.Classify(events.Infrastructure, err)
		if exit == nil && files == nil {
			return err
		}
	}
	cases := casesOf(files)
	for _, one := range cases {
		one.Started = result.Started
		batch.Recorder.Report(driver.Key{Subtest: one.Name}, one)
	}
	for _, name := range passedFrames(files, cases) {
		batch.Recorder.Report(driver.Key{Subtest: name}, events.Test{Status: events.Passed, Group: true})
	}
	if failure, ok := errors.AsType[*proc.Error](exit); ok && failure.Cause != nil {
		return err // it was stopped, and so did not finish
	}
	result.Seconds = time.Since(result.Started).Round(time.Millisecond).Seconds()
	result.Status, result.Group = events.Passed, len(cases) > 0
	faults, failed := judge(files, cases, output.close())
	if problem := errors.Join(append(faults, failed)...); problem != nil || exit != nil {
		if exit == nil {
			problem = fmt.Errorf("%s exited with 0, but %w", c.Name, problem)
		}
		result.Status, result.Message = events.Failed, driver.Beginning(errors.Join(exit, problem).Error())
		result.Group = failed != nil && len(faults) == 0
	}
	batch.Recorder.Report(self, result)
	return err
}
