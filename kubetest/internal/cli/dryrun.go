package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// plannedStep is a step of --dry-run's JSON.
type plannedStep struct {
	Variant string `json:"variant,omitempty"`
	runner.Description
}

func (a App) printPlans(variants []lifecycle.Variant, output config.Output) error {
	first := variants[0].Job
	stdout := a.redactor.Writer(a.Stdout)
	defer stdout.Close()
	steps := []plannedStep{}
	for _, v := range variants {
		a.redactor.AddFrom(v.Job)
		for _, notice := range v.Job.Notices {
			fmt.Fprintln(a.Stderr, "note:", notice)
		}
		for _, step := range lifecycle.Describe(v.Environment, v.Job) {
			steps = append(steps, plannedStep{v.Job.Variant, step})
		}
	}
	a.redactor.AddFrom(steps) // those of a kept cluster are in its record, not in the job
	if output.JSON {
		return printJSON(stdout, struct {
			Schema int           `json:"schema"`
			Dump   string        `json:"dump"`
			Steps  []plannedStep `json:"steps"`
		}{events.Schema, first.Dump, steps})
	}
	variant := ""
	for _, step := range steps {
		if step.Variant != variant {
			variant = step.Variant
			fmt.Fprintf(stdout, "Variant %s:\n", variant)
		}
		printStep(stdout, step.Description)
	}
	if first.Timeouts.Timeout > 0 {
		fmt.Fprintf(stdout, "Teardown begins after %v at the latest.\n", first.Timeouts.Timeout)
	}
	_, err := fmt.Fprintf(stdout, "Reports go to %s. Nothing was done.\n", first.Dump)
	return err
}

func printStep(w io.Writer, step runner.Description) {
	name := step.Name
	if step.Cluster != "" {
		name += " (" + step.Cluster + ")"
	}
	fmt.Fprintf(w, "%s: %s\n", name, step.Does)
	for _, entry := range slices.Sorted(slices.Values(step.Env)) {
		fmt.Fprintf(w, "      %s\n", entry)
	}
	for _, command := range step.Commands {
		fmt.Fprintf(w, "    $ %s\n", command)
	}
}
