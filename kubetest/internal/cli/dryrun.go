package cli

import (
	"fmt"
	"io"
	"slices"

	"github.com/kubetest/kubetest/artifacts"
	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/run"
)

func (a App) printPlan(m run.Machine, c run.Config, output outputFormat) error {
	stdout := artifacts.NewRedactor(a.Env, c.Args).Writer(a.Stdout)
	defer stdout.Close()
	for _, notice := range c.Notices {
		fmt.Fprintln(a.Stderr, "note:", notice)
	}
	steps := run.Describe(m, c)
	if output.json {
		return printJSON(stdout, struct {
			Schema int               `json:"schema"`
			Dump   string            `json:"dump"`
			Steps  []run.Description `json:"steps"`
		}{events.Schema, c.Dump, steps})
	}
	for _, step := range steps {
		printStep(stdout, step)
	}
	if c.Budgets.Timeout > 0 {
		fmt.Fprintf(stdout, "Teardown begins after %v at the latest.\n", c.Budgets.Timeout)
	}
	_, err := fmt.Fprintf(stdout, "Reports go to %s. Nothing was done.\n", c.Dump)
	return err
}

func printStep(w io.Writer, step run.Description) {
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
