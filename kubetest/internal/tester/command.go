package tester

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/tester/junit"
	"github.com/kubetest/kubetest/signals/proc"
)

// Command is a test that cannot be listed.
type Command struct {
	Name string // the default is the base of Path
	Path string
	Args []string
	Dir  string
}

// RunCommand runs a command as one planned test, judged by its exit status and
// by the JUnit files that it writes, whose cases are added to the plan.
func RunCommand(ctx context.Context, command Command, target Target, options RunOptions) error {
	command.Name = cmp.Or(command.Name, filepath.Base(command.Path))
	spec := events.Test{ID: "command:" + command.Name, Name: command.Name, Labels: []string{}}
	options.Dir.Emit(events.Event{Plan: &events.Plan{Specs: []events.Test{spec}}})
	c := watchCluster(ctx, target)
	defer c.release()

	var first error
	for spec.Cluster = target.Name; options.another(spec.Attempt, first != nil); spec.Attempt++ {
		err := runOnce(c, command, spec, options)
		if err != nil {
			c.examine()
		}
		switch {
		case err != nil && c.death() != nil && !errors.Is(err, c.death()):
			return events.Classify(events.Infrastructure, errors.Join(c.death(), err))
		case err != nil && c.death() != nil:
			return events.Classify(events.Infrastructure, err)
		case err != nil && ctx.Err() != nil:
			return err
		case err != nil:
			first = cmp.Or(first, events.Classify(events.ClassOf(err, events.TestFailure), err))
		}
	}
	return first
}

func runOnce(c *cluster, command Command, spec events.Test, options RunOptions) error {
	watch, err := watchReports(options)
	if err != nil {
		return err
	}
	spec.Status, spec.Started = events.Running, time.Now()
	started := spec
	options.Dir.Emit(events.Event{Spec: &started})

	var output record
	exit := options.supervise(c.ctx, proc.Command{
		Name: command.Name, Path: command.Path, Args: command.Args, Dir: command.Dir,
		Env: c.Env, Output: tee{options.Output, &output},
	})
	spec.Seconds = float64(time.Since(spec.Started).Milliseconds()) / 1000

	cases := caseList{of: spec, seen: map[string]int{}}
	files, err := watch.collect(cases.add)
	cases.emit(options.Dir)
	judged := cases.judge(files, exit)
	spec.Status = events.Passed
	if err = errors.Join(judged, err); err != nil {
		spec.Status, spec.Message, spec.Output = events.Failed, beginning(err.Error()), ending(string(output.tail))
	}
	options.Dir.Emit(events.Event{Spec: &spec})
	return err
}

// caseList is the cases in a command's JUnit files, as specs.
type caseList struct {
	of     events.Test
	specs  []events.Test
	seen   map[string]int // by name, to tell namesakes apart
	ran    int
	failed []string
}

func (l *caseList) add(file string, c junit.Case) {
	name := beginning(cmp.Or(c.Name, c.Class, file))
	key := c.Class + ":" + name
	l.seen[key]++
	l.specs = append(l.specs, events.Test{
		ID: fmt.Sprintf("%s%s:%s:%d", events.FromJUnit, l.of.Name, key, l.seen[key]), Name: name, Labels: []string{},
		Status: c.Status, Attempt: l.of.Attempt, Seconds: c.Seconds, Cluster: l.of.Cluster, Message: beginning(c.Message),
	})
	if c.Status != events.Skipped {
		l.ran++
	}
	if c.Status == events.Failed {
		l.failed = append(l.failed, name)
	}
}

func (l *caseList) emit(dir RunDir) {
	if len(l.specs) == 0 {
		return
	}
	plan := &events.Plan{}
	for _, spec := range l.specs {
		plan.Specs = append(plan.Specs, events.Test{ID: spec.ID, Name: spec.Name, Labels: spec.Labels})
	}
	dir.Emit(events.Event{Plan: plan})
	for _, spec := range l.specs {
		dir.Emit(events.Event{Spec: &spec})
	}
}

func (l *caseList) judge(files []report, exit error) error {
	var problems []error
	for _, file := range files {
		if file.malformed != nil {
			problems = append(problems, fmt.Errorf("its report %s is unreadable: %w", file.name, file.malformed))
		} else if file.Broken && len(l.failed) == 0 {
			problems = append(problems, fmt.Errorf("its report %s counts failures", file.name))
		}
	}
	if len(l.failed) > 0 {
		problems = append(problems, fmt.Errorf("its JUnit has %s: %s", count(len(l.failed), "failed test"), abridge(l.failed, maxListed, ", ")))
	}
	if len(files) > 0 && l.ran == 0 && len(problems) == 0 {
		problems = append(problems, fmt.Errorf("no test ran: its JUnit has %s", count(len(l.specs), "skipped test")))
	}
	if exit == nil && len(problems) > 0 {
		return fmt.Errorf("%s exited with 0, but %w", l.of.Name, errors.Join(problems...))
	}
	return errors.Join(append([]error{exit}, problems...)...)
}
