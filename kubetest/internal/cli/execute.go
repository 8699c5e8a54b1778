package cli

import (
	"context"
	"os"

	"github.com/kubetest/kubetest/artifacts"
	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/console"
	"github.com/kubetest/kubetest/kubetest/internal/run"
	"github.com/kubetest/kubetest/signals"
)

func (a App) execute(ctx context.Context, m run.Machine, c run.Config, flags *runFlags) error {
	interrupts, stop := signals.Watch()
	defer stop()
	screen := a.console(flags.verbose)
	defer screen.Close()
	shown := &history{}
	terminal := run.Terminal{Events: screen, Interrupts: interrupts, Redactor: artifacts.NewRedactor(a.Env, c.Args)}
	if flags.verbose {
		terminal.Stream = screen.Stream
	}
	if c.Upload != nil {
		shown.next, terminal.Events, terminal.Transcript = screen, shown, shown.replay
	}
	outcome, err := run.Execute(ctx, m, c, terminal)
	if err != nil {
		return err
	}
	screen.Summary(outcome.Result, outcome.Dir)
	_ = screen.Close()
	return a.conclude(outcome.Result, flags.output)
}

func (a App) console(verbose bool) *console.Console {
	options := console.Detect(a.Stderr, a.getenv)
	options.Verbose = verbose
	return console.New(a.Stderr, options)
}

// conclude hands a result to stdout and to GitHub Actions. Neither can change the exit code.
func (a App) conclude(result events.Result, output outputFormat) error {
	if output.json {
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
