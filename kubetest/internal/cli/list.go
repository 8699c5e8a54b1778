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
	"github.com/kubetest/kubetest/kubetest/internal/job"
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
		j, d, err := request.Listing(false)
		if err != nil {
			return err
		}
		tests, err := a.list(cmd.Context(), request, j)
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
			rows := make([]row, len(tests))
			for i, test := range tests {
				rows[i] = row{test.Name, test.Package, test.Step, append([]string{}, test.Labels...), test.Owner}
			}
			return printJSON(a.Stdout, rows)
		}
		var names strings.Builder
		for _, test := range tests {
			unprintable := strings.ContainsFunc(test.Name, func(r rune) bool { return r != '\t' && !unicode.IsGraphic(r) })
			if unprintable || plaintext.Inert(test.Name) != test.Name {
				test.Name = strings.ReplaceAll(strconv.Quote(test.Name), "##", `#\x23`)
			}
			names.WriteString(test.Name + "\n")
		}
		_, err = io.WriteString(a.Stdout, names.String())
		printCounts(a.Stderr, tests)
		return err
	})
	return cmd
}

// list returns the tests of a request's Listing.
func (a App) list(ctx context.Context, request *resolve.Request, j job.Job) (tests []events.Test, err error) {
	err = a.standalone(ctx, func(ctx context.Context, terminal runner.Terminal) error {
		tests, err = lifecycle.List(ctx, request.Environment, j, terminal)
		return err
	})
	return tests, err
}

func printCounts(w io.Writer, tests []events.Test) {
	labels, owners := map[string]int{}, map[string]int{}
	for _, test := range tests {
		for _, label := range test.Labels {
			labels[label]++
		}
		if test.Owner != "" {
			owners[test.Owner]++
		}
	}
	fmt.Fprintf(w, "\n%d tests\n", len(tests))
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
