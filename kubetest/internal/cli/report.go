package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/artifacts"
	"github.com/kubetest/kubetest/artifacts/events"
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
		merged, err := artifacts.Merge(dirs)
		if err != nil {
			return events.Classify(events.Usage, err)
		}
		dir, err := artifacts.Claim(cmd.Context(), a.dumpDir(dump), artifacts.Options{Redactor: artifacts.NewRedactor(a.Env, nil)})
		if err != nil {
			return err
		}
		for _, event := range merged {
			dir.Emit(event)
		}
		if err := errors.Join(dir.WriteReports(), dir.Close()); err != nil {
			return err
		}
		result, screen := dir.Result(), a.console(false)
		screen.Summary(result, dir.Path())
		_ = screen.Close()
		return a.conclude(result, output)
	}
	return cmd
}
