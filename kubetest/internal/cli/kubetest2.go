package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/dialect/kubetest2"
)

const kubetest2Help = `Run a job of kubetest2, whose command line this is. kubetest does the same when it is named kubetest2.

DEPLOYER is noop, or a program kubetest2-DEPLOYER on PATH, whose --help lists its own flags.
The common flags are --build, --up, --test=TESTER, --down, --artifacts, --rundir, --rundir-in-artifacts,
--run-id, --pre-test-cmd, --post-test-cmd and --skip-test-junit-report. --dry-run shows the plan.
TESTER is ginkgo, exec, or a program kubetest2-tester-TESTER on PATH.`

func (a App) kubetest2Command(argv []string) *cobra.Command {
	return &cobra.Command{
		Use: "kubetest2 DEPLOYER [FLAGS] [-- TESTER'S ARGUMENTS]", Short: "Run a job of kubetest2", Long: kubetest2Help,
		DisableFlagParsing: true, DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && (args[0] == "--version" || args[0] == "-v") {
				return a.printVersion(config.Output{})
			}
			patch, err := kubetest2.Parse(argv, args, a.getenv)
			if errors.Is(err, pflag.ErrHelp) {
				return cmd.Help()
			}
			if err != nil {
				return err
			}
			variants, d, err := a.request(argv, patch).Jobs(cmd.Context())
			if err != nil {
				return err
			}
			return a.carryOut(cmd.Context(), variants, d)
		},
	}
}
