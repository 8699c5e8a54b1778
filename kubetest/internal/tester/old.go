package tester

import (
	"context"
	"io"
	"os"
	"slices"

	"github.com/kubetest/kubetest/artifacts/events"
)

// This file keeps the runner of one suite compiling.

type oldSource struct {
	WorkDir string
	Env     []string
	Output  io.Writer
}

// Suite is a Source.
type Suite struct{ source Source }

// SuitePlan is the plan of one suite.
type SuitePlan struct {
	events.Plan
	Notices []string
	plan    *Plan
}

// Emit collects the plan's announcement.
func (p *SuitePlan) Emit(e events.Event) {
	if e.Plan == nil {
		p.Notices = append(p.Notices, e.Notice)
		return
	}
	p.Suite, p.Specs, p.Shard = e.Plan.Suite, append(p.Specs, e.Plan.Specs...), e.Plan.Shard
}

// Prepare returns the suite of a source.
func Prepare(_ context.Context, source Source) (*Suite, error) { return &Suite{source}, nil }

// Plan plans one suite.
func (s *Suite) Plan(ctx context.Context, selection Selection, shard Shard, timings Timings) (_ *SuitePlan, err error) {
	p := &SuitePlan{}
	p.plan, err = NewPlan(ctx, []Step{{Name: "Test", Suite: s.source, Env: s.source.Env}},
		PlanOptions{Selection: selection, Shard: shard, Timings: timings, WorkDir: s.source.WorkDir, Output: s.source.Output})
	if err == nil {
		p.plan.Announce(p)
	}
	return p, err
}

// Run runs one suite.
func (*Suite) Run(ctx context.Context, plan *SuitePlan, options RunOptions) error {
	return plan.plan.Run(ctx, "Test", options)
}

// RunCommand plans and runs one command.
func RunCommand(ctx context.Context, command Command, target Target, options RunOptions) error {
	dir, err := os.MkdirTemp("", "kubetest")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	plan, err := NewPlan(ctx, []Step{{Name: command.Name, Command: &command}}, PlanOptions{WorkDir: dir})
	if err != nil {
		return err
	}
	options.Targets = []Target{target}
	return plan.Run(ctx, command.Name, options)
}

// FailedSpecs returns the names of Failures.
func FailedSpecs(result events.Result) (names []string) {
	for _, test := range Failures(result, "") {
		names = append(names, test.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
