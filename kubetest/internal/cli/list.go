package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
	"github.com/kubetest/kubetest/kubetest/internal/run"
)

func (a App) listCommand() *cobra.Command {
	var (
		selection selectionFlags
		extract   string
		output    outputFormat
		file      fileFlags
	)
	cmd := &cobra.Command{
		Use: "list", Short: "List the specs that would run, without a cluster", Args: noWords,
		Long: "List prints one spec a line, as --specs-file reads them, and counts by label and owner on stderr.",
	}
	cmd.Flags().SortFlags = false
	selection.defineSelection(cmd.Flags())
	selection.defineSpreading(cmd.Flags())
	selection.defineOwners(cmd.Flags())
	defineExtract(cmd.Flags(), &extract)
	file.define(cmd.Flags())
	output.define(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var p problems
		a.fill(cmd.Flags(), &file, &p)
		c := run.Config{Suite: selection.parse(a, &p)}
		c.Owners = a.ownersTable(selection.owners, c.Suite.Source.IsBuiltin(), &p)
		specs, err := a.list(cmd.Context(), c, extract, p)
		if err != nil {
			return err
		}
		if output.json {
			type row struct {
				Name   string   `json:"name"`
				Labels []string `json:"labels"`
				Owner  string   `json:"owner,omitempty"`
			}
			rows := make([]row, len(specs))
			for i, spec := range specs {
				rows[i] = row{spec.Name, append([]string{}, spec.Labels...), spec.Owner}
			}
			return printJSON(a.Stdout, rows)
		}
		var names strings.Builder
		for _, spec := range specs {
			if strings.ContainsAny(spec.Name, "\r\n") {
				spec.Name = strconv.Quote(spec.Name)
			}
			names.WriteString(spec.Name + "\n")
		}
		_, err = io.WriteString(a.Stdout, names.String())
		printCounts(a.Stderr, specs)
		return err
	}
	return cmd
}

// list returns the specs of c.Suite, unless there are problems, earlier ones included.
func (a App) list(ctx context.Context, c run.Config, extract string, p problems) (specs []events.Test, err error) {
	m, err := a.Machine()
	p.add(err)
	c.Release.Extract = a.extract(extract, &p)
	p.leaveToPlan(c.Suite)
	if err := p.err(); err != nil {
		return nil, err
	}
	err = a.errand(ctx, func(ctx context.Context, terminal run.Terminal) error {
		specs, err = run.List(ctx, m, c, terminal)
		return err
	})
	return specs, err
}

func printCounts(w io.Writer, specs []events.Test) {
	labels, owners := map[string]int{}, map[string]int{}
	for _, spec := range specs {
		for _, label := range spec.Labels {
			labels[label]++
		}
		if spec.Owner != "" {
			owners[spec.Owner]++
		}
	}
	fmt.Fprintf(w, "\n%d specs\n", len(specs))
	section := func(heading string, counts map[string]int) {
		if len(counts) > 0 {
			fmt.Fprintln(w, heading)
		}
		for _, key := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(w, "%7d  %s\n", counts[key], plaintext.Clean(key))
		}
	}
	section("by label:", labels)
	section("by owner:", owners)
}
