package job

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// Step is one entry of a job's steps. The tags here and on an Action's fields define its keys in kubetest.yaml.
type Step struct {
	// Name is unique in the job.
	Name string `yaml:"name,omitempty" help:"what the console and the reports call the step"`
	Dir  string `yaml:"dir,omitempty" help:"where its commands run and its paths start (default: the file's directory)"`
	Env  Env    `yaml:"env,omitempty" help:"variables for this step, which beat the job's"`

	Timeout time.Duration `yaml:"timeout,omitempty" help:"the longest that it may take"`
	Action  Action        `yaml:"-"`
	// Origin is the flag, or the file and the line, that the step comes from.
	Origin string `yaml:"-"`
}

// Env holds NAME=VALUE entries.
type Env []string

// Check refuses an entry that is none, or that would lead commands to another cluster.
func (e Env) Check() error {
	for _, entry := range e {
		switch name, _, paired := strings.Cut(entry, "="); {
		case !paired || name == "" || strings.ContainsAny(name, " \t") || strings.Contains(entry, "\x00"):
			return fmt.Errorf("%q: want NAME=VALUE", entry)
		case name == "KUBECONFIG":
			return errors.New("KUBECONFIG always leads to the run's cluster; to test another, use --deployment=existing --kubeconfig=FILE")
		}
	}
	return nil
}

// Action is what a step does. Package steps has one for each key of a step in kubetest.yaml, and carries them out.
type Action interface {
	// Title names a step that has no name of its own.
	Title() string
	IsTest() bool
}

// Extension is a front end's change to the plan. It must be a steps.Extension.
type Extension interface {
	// Dialect names the command line that it is for.
	Dialect() string
}

// Checker is an Action that can find its faults before anything is created.
type Checker interface {
	Check(j Job, s Step) error
}

// Limit is the step's own timeout, if it has one.
func (s Step) Limit() runner.Limit {
	return runner.Limit{Time: s.Timeout, Source: "its timeout", Class: events.TimedOut}
}
