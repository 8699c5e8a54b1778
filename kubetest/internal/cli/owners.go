package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/internal/owners"
)

const ownersFile = "test_owners.csv"

func (a App) ownersCommand() *cobra.Command {
	cmd := commandGroup("owners", "Check or mend "+ownersFile)
	cmd.AddCommand(
		a.ownersVerb("verify", "Find specs without an owner, and rows that match no spec", a.verifyOwners),
		a.ownersVerb("update", "Add the missing rows and drop the dead ones", a.updateOwners),
	)
	return cmd
}

// ownersVerb is a command that works on the owners file and the names of all of a suite's specs.
func (a App) ownersVerb(name, short string, do func(path string, specs []string) error) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: noWords}
	f := newRunFlags()
	f.offer(cmd.Flags(), "suite", "tags", "test_args", "extract", "owners")
	cmd.Flags().Lookup("owners").Usage = "the owners `file` (default: ./" + ownersFile + ")"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var p problems
		j := a.listJob(f, &p)
		j.Tests.Selection.Focus = []string{"^"} // any focus lifts a suite's default exclusions
		specs, err := a.list(cmd.Context(), j, p)
		if err != nil {
			return err
		}
		names := make([]string, len(specs))
		for i, spec := range specs {
			names[i] = spec.Name
		}
		return do(absolute(cmp.Or(f.owners, ownersFile)), names)
	}
	return cmd
}

func (a App) verifyOwners(path string, specs []string) error {
	var p problems
	table := a.ownersTable(path, false, &p)
	if err := p.err(); err != nil {
		return err
	}
	if p.add(table.Verify(specs)...); len(p) > 0 {
		return events.Classify(events.TestFailure, fmt.Errorf("%s: %w\nmend it with: kubetest owners update", path, p))
	}
	_, err := fmt.Fprintf(a.Stdout, "%s: all %d specs have an owner, and every row is in use\n", path, len(specs))
	return err
}

func (a App) updateOwners(path string, specs []string) error {
	before, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	after, err := owners.Update(before, specs)
	if err != nil {
		return events.Classify(events.Usage, fmt.Errorf("%s: %w", path, err))
	}
	if bytes.Equal(before, after) {
		_, err := fmt.Fprintf(a.Stdout, "%s is up to date\n", path)
		return err
	}
	target, _ := filepath.EvalSymlinks(path) // a link stays one
	if err := atomicfile.Write(cmp.Or(target, path), after, 0o644); err != nil {
		return err
	}
	_, err = fmt.Fprintf(a.Stdout, "updated %s\n", path)
	return err
}

// ownersTable reads --owners, else the file in the working directory, else the one built in.
func (a App) ownersTable(flag string, builtin bool, p *problems) *owners.Table {
	path := absolute(ownersFile)
	if flag != "" {
		path = absolute(flag)
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) && flag == "" {
		if !builtin || a.Owners == nil {
			return nil
		}
		data, err = a.Owners, nil
	}
	var table *owners.Table
	if err == nil {
		table, err = owners.Parse(data)
	}
	if err != nil {
		p.addf("%s: %w", path, err)
	}
	return table
}
