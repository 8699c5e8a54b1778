package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/kubetest/internal/resolve"
)

func (a App) resetCommand(argv []string) *cobra.Command {
	cmd := &cobra.Command{
		Use: "reset", Short: "Replace the kept cluster by a new one like it",
		Long: "The new cluster has the old one's deployer, version, options, add-ons, images and set-up steps.",
	}
	a.withDocument(cmd, "reset", argv, func(request *resolve.Request, words []string) error {
		strayWords(cmd, words, &request.Problems)
		variants, d, err := request.Reset(cmd.Context())
		if err != nil {
			return err
		}
		return a.carryOut(cmd.Context(), variants, d)
	})
	return cmd
}

func (a App) upgradeCommand(argv []string) *cobra.Command {
	cmd := &cobra.Command{Use: "upgrade VERSION", Short: "Upgrade the kept cluster to a later Kubernetes"}
	a.withDocument(cmd, "upgrade", argv, func(request *resolve.Request, words []string) error {
		if err := needWords(1)(cmd, words); err != nil {
			return cmp.Or(request.Problems.Err(), err)
		}
		strayWords(cmd, words[1:], &request.Problems)
		variants, d, err := request.Upgrade(cmd.Context(), words[0])
		if err != nil {
			return err
		}
		return a.carryOut(cmd.Context(), variants, d)
	})
	return cmd
}
