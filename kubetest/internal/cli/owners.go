package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/internal/owners"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/resolve"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

func (a App) ownersCommand(argv []string) *cobra.Command {
	cmd := commandGroup("owners", "Check or mend "+resolve.OwnersFile)
	cmd.AddCommand(
		a.ownersVerb(argv, "verify", "Find tests without an owner, and rows that match no test", a.verifyOwners),
		a.ownersVerb(argv, "update", "Add the missing rows and drop the dead ones", a.updateOwners),
	)
	return cmd
}

// ownersVerb is a command that works on the owners file and the names of all the job's tests.
func (a App) ownersVerb(argv []string, name, short string, do func(path string, tests owners.Listing) error) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short}
	a.withDocument(cmd, "owners", argv, func(request *resolve.Request, words []string) error {
		strayWords(cmd, words, &request.Problems)
		j, d, err := request.Listing(true)
		if err != nil {
			return err
		}
		tests, err := a.list(cmd.Context(), request, j)
		if err != nil {
			return err
		}
		listing := owners.Listing{Partial: slices.ContainsFunc(j.Steps, func(s job.Step) bool {
			_, isSuite := s.Action.(*steps.Suite)
			return s.Action.IsTest() && !isSuite
		})}
		for _, test := range tests {
			listing.Names = append(listing.Names, test.Name)
		}
		return do(config.Absolute(cmp.Or(d.Owners.Value, resolve.OwnersFile)), listing)
	})
	cmd.Flags().Lookup("owners").Usage = "the owners file (default: ./" + resolve.OwnersFile + ")"
	return cmd
}

func (a App) verifyOwners(path string, tests owners.Listing) error {
	table, err := resolve.ReadOwners(path)
	if err != nil {
		return events.Classify(events.Usage, err)
	}
	if p := usage.Problems(table.Verify(tests)); len(p) > 0 {
		return events.Classify(events.TestFailure, fmt.Errorf("%s: %w\nmend it with: kubetest owners update", path, p))
	}
	_, err = fmt.Fprintf(a.Stdout, "%s: all %d tests have an owner, and every row is in use\n", path, len(tests.Names))
	return err
}

func (a App) updateOwners(path string, tests owners.Listing) error {
	before, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	after, err := owners.Update(before, tests)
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
