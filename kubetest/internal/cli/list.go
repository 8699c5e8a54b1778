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
	"github.com/kubetest/kubetest/kubetest/internal/legacy"
	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

func (a App) listCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the tests that would run, without a cluster", Args: noWords,
		Long: "List prints one test a line, as --specs-file reads them, and counts by label and owner on stderr.",
	}
	f := newRunFlags()
	f.offer(cmd.Flags(), "suite", "tags", "test_args", "focus", "skip", "label-filter", "specs-file", "shard", "timings", "rerun-failed",
		"owners", "extract", "env", "config", "profile", "output")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var p problems
		a.fill(f, &p)
		j := a.listJob(f, &p)
		j.Tests.Owners = a.ownersTable(f.owners, hasBuiltin(j), &p)
		specs, err := a.list(cmd.Context(), j, p)
		if err != nil {
			return err
		}
		if f.output.json {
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
	}
	return cmd
}

// listJob returns a job that has only the tests of the flags.
func (a App) listJob(f *runFlags, p *problems) job.Job {
	f.test = true
	j := job.Job{Env: f.env, Release: a.release(f, p)}
	a.steps(f, legacy.Request{Getenv: a.getenv, Tree: &legacy.Tree{}}, &j, p)
	for _, s := range j.Steps {
		if suite, ok := s.Action.(*steps.Suite); ok {
			p.add(suite.Check(j, s))
		}
	}
	return j
}

// list returns the job's tests, unless there are problems, earlier ones included.
func (a App) list(ctx context.Context, j job.Job, p problems) (specs []events.Test, err error) {
	m, err := a.Environment()
	p.add(err)
	p.leaveToPlan(j)
	if err := p.err(); err != nil {
		return nil, err
	}
	err = a.standalone(ctx, func(ctx context.Context, terminal runner.Terminal) error {
		specs, err = lifecycle.List(ctx, m, j, terminal)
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
