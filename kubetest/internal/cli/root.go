package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/artifacts"
	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/console"
	"github.com/kubetest/kubetest/kubetest/internal/run"
	"github.com/kubetest/kubetest/signals"
)

const examples = `  kubetest --up --test --down                    a local cluster, the built-in specs
  kubetest --deployment=kind --up --test --down --suite=./test/e2e
  kubetest --up --down --test-cmd=./smoke.sh     any command as the test
  kubetest --up; kubetest --test --focus=Job; kubetest --down`

func (a App) rootCommand(argv []string) *cobra.Command {
	root, flags := a.runCommand()
	root.RunE = func(cmd *cobra.Command, words []string) error {
		if len(argv) == 1 {
			cmd.SetOut(a.Stderr)
			_ = cmd.Help()
			return exitCode(events.Usage.ExitCode(0))
		}
		if flags.old.Version {
			return a.printVersion(flags.output)
		}
		var p problems
		strayWords(cmd, words, &p)
		m, c, err := a.request(cmd.Context(), flags, argv, p)
		if err != nil {
			return err
		}
		if flags.dryRun {
			return a.printPlan(m, c, flags.output)
		}
		return a.execute(cmd.Context(), m, c, flags)
	}
	// Parsing stopped at the first fault, so start afresh to find the others.
	root.SetFlagErrorFunc(func(failed *cobra.Command, first error) error {
		var p problems
		if failed == root {
			fresh, flags := a.runCommand()
			strayWords(root, parseAll(fresh.Flags(), argv[1:], &p), &p)
			if len(p) > 0 {
				_, _, err := a.request(failed.Context(), flags, argv, p)
				return err
			}
		} else {
			parseAll(failed.Flags(), argv[1:], &p)
		}
		if len(p) == 0 {
			p.add(first)
		}
		return p.err()
	})
	root.AddCommand(
		a.listCommand(), a.clustersCommand(), a.kubeconfigCommand(), a.resizeCommand(), a.sweepCommand(), a.reportCommand(),
		a.fetchCommand(), a.cacheCommand(), a.ownersCommand(), a.doctorCommand(), a.versionCommand(),
	)
	a.addHelp(root)
	a.addCompletion(root)
	return root
}

func (a App) runCommand() (*cobra.Command, *runFlags) {
	cmd := &cobra.Command{
		Use:     "kubetest [--build] [--extract=V] [--up] [--test] [--down]",
		Short:   "kubetest brings a Kubernetes cluster up, tests it, keeps the evidence and takes it down.",
		Example: examples,
		Args:    cobra.ArbitraryArgs, SilenceErrors: true, SilenceUsage: true, DisableFlagsInUseLine: true,
	}
	flags := &runFlags{}
	flags.define(cmd.Flags())
	cmd.InitDefaultHelpFlag()
	return cmd, flags
}

// request completes the typed flags and makes a valid Config of them, unless there are problems, earlier ones included.
func (a App) request(ctx context.Context, flags *runFlags, argv []string, p problems) (run.Machine, run.Config, error) {
	a.fill(flags.set, &flags.file, &p)
	m, c := a.config(ctx, flags, argv, &p)
	if len(p) == 0 && flags.old.Soak && !flags.up && len(c.Clusters.Names) > 0 {
		var notice string
		if flags.up, notice = soak(ctx, m, c, flags); flags.up {
			flags.cluster = c.Clusters.Names[0]
			m, c = a.config(ctx, flags, argv, &p)
		}
		c.Notices = append(c.Notices, notice)
	}
	return m, c, p.err()
}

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
