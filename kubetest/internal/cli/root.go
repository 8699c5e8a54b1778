package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/run"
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
	swallowedFlags(flags.set, argv[1:], &p)
	blankCommand := flags.set.Changed("test-cmd") && flags.testCmd == ""
	a.fill(flags.set, &flags.file, &p)
	m, c := a.config(ctx, flags, argv, &p)
	if blankCommand && !c.HasTests() && !flags.scripted { // the old wrappers pass empty flags on purpose
		p.addf("--test-cmd is empty, so nothing would be tested; name a program, or drop the flag")
	}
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
