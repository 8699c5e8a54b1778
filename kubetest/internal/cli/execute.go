package cli

import (
	"cmp"
	"context"
	"os"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/console"
	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/signals"
)

// carryOut runs the jobs or, for --dry-run, prints their plans.
func (a App) carryOut(ctx context.Context, variants []lifecycle.Variant, d *config.Document) error {
	if d.DryRun.Value {
		return a.printPlans(variants, d.Output.Value)
	}
	interrupts, stop := signals.Watch()
	defer stop()
	outcome, err := a.execute(ctx, variants, d, interrupts)
	if err != nil {
		return err
	}
	return a.conclude(outcome.Result, d.Output.Value)
}

// execute runs the jobs on the console.
func (a App) execute(
	ctx context.Context, variants []lifecycle.Variant, d *config.Document, interrupts <-chan signals.Interrupt,
) (outcome lifecycle.Outcome, err error) {
	first := variants[0]
	screen := a.console(d.Verbose.Value)
	defer screen.Close()
	terminal := runner.Terminal{Events: screen, Interrupts: interrupts, Redactor: a.redactor}
	for _, v := range variants {
		a.redactor.AddFrom(v.Job)
	}
	if d.Verbose.Value {
		terminal.Stream = screen.Stream
	}
	if first.Job.Upload != nil {
		shown := &transcript{next: screen}
		terminal.Events, terminal.Transcript = shown, shown.replay
	}
	if len(variants) == 1 {
		outcome, err = lifecycle.Execute(ctx, first.Environment, first.Job, terminal)
	} else {
		outcome, err = lifecycle.ExecuteMatrix(ctx, variants, cmp.Or(d.MatrixParallel.Value, matrixWidth(variants)), terminal)
	}
	if err != nil {
		return outcome, err
	}
	if outcome.ExitCode == 0 && outcome.Reported.ExitCode != 0 {
		screen.Emit(events.Event{Notice: "an earlier command on this cluster failed, and the reports still show that"})
	}
	screen.Summary(outcome.Result, outcome.Dir)
	return outcome, nil
}

func (a App) console(verbose bool) *console.Console {
	options := console.Detect(a.Stderr, a.getenv)
	options.Verbose = verbose
	return console.New(a.Stderr, options)
}

// conclude hands a result to stdout and to GitHub Actions. Neither can change the exit code.
func (a App) conclude(result events.Result, output config.Output) error {
	if output.JSON {
		_ = printJSON(a.Stdout, result)
	}
	if a.getenv("GITHUB_ACTIONS") == "true" {
		_ = console.GitHubAnnotations(a.Stderr, result, a.getenv("GITHUB_WORKSPACE"))
		if summary, err := os.OpenFile(a.getenv("GITHUB_STEP_SUMMARY"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644); err == nil {
			_, _ = console.GitHubSummary(summary, result), summary.Close()
		}
	}
	if result.ExitCode != 0 {
		return exitCode(result.ExitCode)
	}
	return nil
}
