package cli

import (
	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/internal/rundir"
)

func (a App) reportCommand() *cobra.Command {
	var (
		dump   string
		output outputFormat
	)
	cmd := &cobra.Command{
		Use: "report DIR...", Short: "Merge runs or shards into one verdict and one set of reports", Args: needWords(1),
		Example: "  kubetest report shard-1 shard-2 --dump=merged",
	}
	defineDump(cmd.Flags(), &dump)
	output.define(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, dirs []string) error {
		result, dir, err := rundir.Report(cmd.Context(), dirs, a.dumpDir(dump), rundir.Options{Redactor: rundir.NewRedactor(a.Env, nil)})
		if err != nil {
			return err
		}
		screen := a.console(false)
		screen.Summary(result, dir)
		_ = screen.Close()
		return a.conclude(result, output)
	}
	return cmd
}
