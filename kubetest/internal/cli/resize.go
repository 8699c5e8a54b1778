package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/kubetest/internal/resolve"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

func (a App) resizeCommand() *cobra.Command {
	var name string
	cmd := &cobra.Command{Use: "resize NODES", Short: "Change the number of a kept cluster's nodes", Args: needWords(1)}
	cmd.Flags().StringVar(&name, "cluster", "", "the cluster's `name` (default: the project's kept one)")
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		var p usage.Problems
		strayWords(cmd, words[1:], &p)
		nodes, err := strconv.Atoi(words[0])
		if err != nil || nodes < 1 {
			p.Addf("%q is no number of nodes: want a whole number, at least 1", words[0])
		}
		m, err := a.Environment()
		p.Add(err)
		record, err := resolve.OneCluster(cmd.Context(), m, name)
		if p.Add(err); len(p) > 0 {
			return p.Err()
		}
		if err := a.standalone(cmd.Context(), func(ctx context.Context, terminal runner.Terminal) error {
			return lifecycle.Resize(ctx, m, record.Ref.Name, nodes, terminal)
		}); err != nil {
			return err
		}
		_, err = fmt.Fprintf(a.Stdout, "cluster %s has %d nodes\n", record.Ref.Name, nodes)
		return err
	}
	return cmd
}
