package cli

import (
	"context"
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/kubetest/internal/release"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

func (a App) fetchCommand() *cobra.Command {
	return &cobra.Command{
		Use: "fetch VERSION NAME...", Short: "Put Kubernetes binaries in the cache, and print their paths", Args: needWords(2),
		Example: "  kubetest fetch " + release.DefaultVersion + " kubectl kube-apiserver",
		RunE: func(cmd *cobra.Command, words []string) error {
			var p usage.Problems
			m, err := a.Environment()
			p.Add(err)
			extract, err := release.ParseExtract(words[0])
			names := words[1:]
			if p.Add(err, release.CheckNames(names...)); len(p) > 0 {
				return p.Err()
			}
			var paths map[string]string
			if err := a.standalone(cmd.Context(), func(ctx context.Context, terminal runner.Terminal) error {
				paths, err = lifecycle.Fetch(ctx, m, extract, names, terminal)
				return err
			}); err != nil {
				return err
			}
			for _, name := range names {
				fmt.Fprintln(a.Stdout, paths[name])
			}
			return nil
		},
	}
}

func (a App) cacheCommand() *cobra.Command {
	var unusedFor time.Duration
	list := a.cacheVerb("list", "List the cached binaries, and check every byte of them", release.Fetcher.List)
	prune := a.cacheVerb("prune", "Remove the cached binaries that are damaged or unused, and list them",
		func(f release.Fetcher, ctx context.Context) ([]release.Item, error) { return f.Prune(ctx, unusedFor) })
	prune.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if unusedFor < 0 {
			return usage.Errorf("--unused-for=%v: a duration cannot be negative", unusedFor)
		}
		return nil
	}
	prune.Flags().DurationVar(&unusedFor, "unused-for", 30*24*time.Hour, "how long a binary must have gone unused; 0 removes all")
	cmd := commandGroup("cache", "List or prune the cache of binaries")
	cmd.AddCommand(list, prune)
	return cmd
}

func (a App) cacheVerb(name, short string, do func(release.Fetcher, context.Context) ([]release.Item, error)) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: noWords}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		m, err := a.Environment()
		if err != nil {
			return err
		}
		items, err := do(m.Fetcher, cmd.Context())
		if output.JSON {
			return errors.Join(err, printJSON(a.Stdout, append([]release.Item{}, items...)))
		}
		table := tabwriter.NewWriter(a.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "VERSION\tNAME\tSOURCE\tSIZE\tLAST USED")
		for _, item := range items {
			size := fmt.Sprintf("%d MiB", item.Size>>20)
			if item.Damaged {
				size = "damaged"
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n",
				item.Version, item.Name, item.Source, size, item.LastUsed.Local().Format(time.DateOnly))
		}
		return errors.Join(err, table.Flush())
	}
	return cmd
}
