package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/resolve"
)

const examples = `  kubetest --up --test --down                           a local cluster, the built-in specs
  kubetest --up --down --apply=deploy/ -- ./smoke.sh    your manifests, any command as the test
  kubetest --deployment=kind --up --down --suite=./test/e2e/...
  kubetest --up; kubetest --focus=Job; kubetest --down`

func (a App) rootCommand(argv []string) *cobra.Command {
	root := &cobra.Command{
		Use:           "kubetest [--up] [--test] [--down] [FLAGS] [-- COMMAND ARG...]",
		Short:         "kubetest brings a Kubernetes cluster up, tests it, keeps the evidence and takes it down.",
		Example:       examples,
		SilenceErrors: true, SilenceUsage: true, DisableFlagsInUseLine: true,
	}
	a.withDocument(root, "", argv, func(request *resolve.Request, words []string) error { return a.run(root, request, words) })
	root.Flags().Bool("version", false, `what "kubetest version" does`)
	_ = root.Flags().MarkHidden("version")
	root.InitDefaultHelpFlag()
	root.SetFlagErrorFunc(flagError)
	root.AddCommand(
		a.listCommand(argv), a.clustersCommand(), a.kubeconfigCommand(), a.execCommand(), a.resetCommand(argv), a.upgradeCommand(argv),
		a.initCommand(), a.resizeCommand(), a.bisectCommand(argv), a.sweepCommand(), a.reportCommand(), a.historyCommand(),
		a.fetchCommand(), a.cacheCommand(), a.ownersCommand(argv), a.doctorCommand(), a.kubetest2Command(argv), a.versionCommand(),
	)
	a.addHelp(root)
	a.addCompletion(root)
	return root
}

// run is the command line that names no command.
func (a App) run(root *cobra.Command, request *resolve.Request, words []string) error {
	args := request.Args[1:]
	if len(args) == 0 {
		root.SetOut(a.Stderr)
		_ = root.Help()
		return exitCode(events.Usage.ExitCode(0))
	}
	if !strings.HasPrefix(args[0], "-") {
		return unknownCommand(root, args[0])
	}
	if version, _ := root.Flags().GetBool("version"); version {
		return a.printVersion(request.Typed.Output.Value)
	}
	strayWords(root, words, &request.Problems)
	variants, d, err := request.Jobs(root.Context())
	if err != nil {
		a.redactor.AddFrom(d) // the error may quote the file
		return err
	}
	return a.carryOut(root.Context(), variants, d)
}
