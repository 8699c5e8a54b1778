package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/kubetest/internal/resolve"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

func (a App) listCommand(argv []string) *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the tests that would run, without a cluster",
		Long: "List prints one test a line, as --specs-file reads them, and counts by label and owner on stderr.",
	}
	a.withDocument(cmd, "list", argv, func(request *resolve.Request, words []string) error {
		strayWords(cmd, words, &request.Problems)
		specs, d, err := a.list(cmd.Context(), request, false)
		if err != nil {
			return err
		}
		if d.Output.Value.JSON {
			type row struct {
				Name    string   `json:"name"`
				Package string   `json:"package,omitempty"`
				Step    string   `json:"step"`
				Labels  []string `json:"labels"`
				Owner   string   `json:"owner,omitempty"`
			}
			rows := make([]row, len(specs))
			for i, spec := range specs {
				rows[i] = row{spec.Name, spec.Package, spec.Step, append([]string{}, spec.Labels...), spec.Owner}
			}
			return printJSON(a.Stdout, rows)
		}
		var names strings.Builder
		for _, spec := range specs {
			if strings.ContainsFunc(spec.Name, func(r rune) bool { return r != '\t' && !unicode.IsGraphic(r) }) || plaintext.Inert(spec.Name) != spec.Name {
				spec.Name = strings.ReplaceAll(strconv.Quote(spec.Name), "##", `#\x23`)
			}
			names.WriteString(spec.Name + "\n")
		}
		_, err = io.WriteString(a.Stdout, names.String())
		printCounts(a.Stderr, specs)
		return err
	})
	return cmd
}

// list returns the tests that the request selects or, with all, every test of its suites.
func (a App) list(ctx context.Context, request *resolve.Request, all bool) (tests []events.Test, d *config.Document, err error) {
	j, d, err := request.Listing(all)
	if err != nil {
		return nil, d, err
	}
	err = a.standalone(ctx, func(ctx context.Context, terminal runner.Terminal) error {
		tests, err = lifecycle.List(ctx, request.Environment, j, terminal)
		return err
	})
	return tests, d, err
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
