package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/internal/history"
	"github.com/kubetest/kubetest/internal/plaintext"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/resolve"
)

func (a App) historyCommand() *cobra.Command {
	typed := newDocument()
	cmd := &cobra.Command{
		Use: "history DIR...", Short: "Show each test's results over many runs, and tell flakes from breakages", Args: needWords(1),
		Example: "  kubetest history runs/\n  kubetest history gs://my-bucket/logs/my-job --output=json",
	}
	typed.Define(cmd.Flags(), "history")
	cmd.Flags().Lookup("dump").Usage = "directory for history.html (default: $ARTIFACTS, else ./_artifacts)"
	cmd.Flags().Lookup("owners").Usage = "the owners file (default: ./" + resolve.OwnersFile + ", else the owners that the runs recorded)"
	cmd.RunE = func(cmd *cobra.Command, dirs []string) error {
		table, err := resolve.ReadOwners(config.Absolute(cmp.Or(typed.Owners.Value, resolve.OwnersFile)))
		if err != nil && (typed.Owners.Value != "" || !errors.Is(err, fs.ErrNotExist)) {
			return events.Classify(events.Usage, err)
		}
		note := func(err error) {
			fmt.Fprintln(a.Stderr, "note: left out:", plaintext.Inert(plaintext.Line(err.Error())))
		}
		h, err := history.Read(cmd.Context(), dirs, history.Options{Store: a.Store, Owners: table, Unreadable: note})
		if err != nil {
			return err
		}
		if typed.Output.Value.JSON {
			err = printJSON(a.Stdout, h)
		} else {
			err = h.Print(a.Stdout)
		}
		return errors.Join(err, a.drawHistory(h, resolve.DumpDir(cmp.Or(typed.Dump.Value, a.getenv("ARTIFACTS")))))
	}
	return cmd
}

func (a App) drawHistory(h history.History, dir string) error {
	path := filepath.Join(dir, "history.html")
	page, err := h.Page(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	if err == nil {
		err = atomicfile.Write(path, page, 0o644)
	}
	if err != nil {
		return fmt.Errorf("write the page: %w; name another directory with --dump", err)
	}
	_, err = fmt.Fprintln(a.Stderr, "Page:", plaintext.Line(path))
	return err
}
