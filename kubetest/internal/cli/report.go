package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/kubetest/internal/resolve"
)

func (a App) reportCommand() *cobra.Command {
	typed := newDocument()
	cmd := &cobra.Command{
		Use: "report DIR...", Short: "Merge runs or shards into one verdict and one set of reports", Args: needWords(1),
		Example: "  kubetest report shard-1 shard-2 --dump=merged",
	}
	typed.Define(cmd.Flags(), "report")
	cmd.RunE = func(cmd *cobra.Command, dirs []string) error {
		dump := resolve.DumpDir(cmp.Or(typed.Dump.Value, a.getenv("ARTIFACTS")))
		result, dir, err := rundir.Report(cmd.Context(), dirs, dump, rundir.Options{Redactor: a.redactor})
		if err != nil {
			return err
		}
		screen := a.console(false)
		screen.Summary(result, dir)
		_ = screen.Close()
		return a.conclude(result, typed.Output.Value)
	}
	return cmd
}
