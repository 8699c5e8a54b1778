package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/artifacts/events"
)

const examples = `  kubetest --up --test --down                           a local cluster, the built-in specs
  kubetest --up --down --apply=deploy/ -- ./smoke.sh    your manifests, any command as the test
  kubetest --deployment=kind --up --down --suite=./test/e2e/...
  kubetest --up; kubetest --focus=Job; kubetest --down`

func (a App) rootCommand(argv []string) *cobra.Command {
	root := &cobra.Command{
		Use:     "kubetest [--up] [--test] [--down] [FLAGS] [-- COMMAND ARG...]",
		Short:   "kubetest brings a Kubernetes cluster up, tests it, keeps the evidence and takes it down.",
		Example: examples,
		Args:    cobra.ArbitraryArgs, SilenceErrors: true, SilenceUsage: true, DisableFlagsInUseLine: true,
	}
	// These flags serve the help and completion. A run parses its own, once for each variant.
	new(runFlags).define(root.Flags())
	root.InitDefaultHelpFlag()
	root.RunE = func(cmd *cobra.Command, _ []string) error { return a.run(cmd.Context(), root, argv) }
	root.SetFlagErrorFunc(func(failed *cobra.Command, first error) error {
		if failed == root {
			return a.run(failed.Context(), root, argv)
		}
		var p problems
		if parseAll(failed.Flags(), argv[1:], &p); len(p) == 0 {
			p.add(first)
		}
		return p.err()
	})
	root.AddCommand(
		a.listCommand(), a.clustersCommand(), a.kubeconfigCommand(), a.execCommand(), a.resetCommand(argv), a.upgradeCommand(argv),
		a.resizeCommand(), a.bisectCommand(argv), a.sweepCommand(), a.reportCommand(),
		a.fetchCommand(), a.cacheCommand(), a.ownersCommand(), a.doctorCommand(), a.versionCommand(),
	)
	a.addHelp(root)
	a.addCompletion(root)
	return root
}

// run is the command line that names no command.
func (a App) run(ctx context.Context, root *cobra.Command, argv []string) error {
	if len(argv) == 1 {
		root.SetOut(a.Stderr)
		_ = root.Help()
		return exitCode(events.Usage.ExitCode(0))
	}
	if !strings.HasPrefix(argv[1], "-") {
		return unknownCommand(root, argv[1])
	}
	if flags := parseRun(root, argv[1:], new(problems)); flags.old.Version {
		return a.printVersion(flags.output)
	}
	variants, flags, err := a.request(ctx, root, argv)
	if err != nil {
		return err
	}
	return a.carryOut(ctx, variants, flags)
}
