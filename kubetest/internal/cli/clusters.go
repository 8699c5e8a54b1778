package cli

import (
	"cmp"
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/internal/plaintext"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
)

func (a App) clustersCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "clusters", Short: "List the clusters that are up", Args: noWords}
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		m, err := a.Environment()
		if err != nil {
			return err
		}
		type row struct {
			Name       string        `json:"name"`
			Deployment string        `json:"deployment"`
			State      cluster.State `json:"state"`
			Created    time.Time     `json:"created"`
			Expires    time.Time     `json:"expires,omitzero"`
			Kubeconfig string        `json:"kubeconfig"`
			Version    string        `json:"version,omitempty"`
			Project    string        `json:"project,omitempty"`
		}
		records, unreadable := m.Ledger.List()
		rows := []row{}
		for _, r := range records {
			rows = append(rows, row{
				r.Ref.Name, r.Ref.Deployment, m.State(cmd.Context(), r),
				r.Created, r.Expires, r.Ref.Kubeconfig(), r.Release.Version, r.Project,
			})
		}
		if output.JSON {
			return errors.Join(printJSON(a.Stdout, rows), unreadable)
		}
		if len(rows) == 0 {
			fmt.Fprintln(a.Stderr, "no cluster is up")
			return unreadable
		}
		table := tabwriter.NewWriter(a.Stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "NAME\tDEPLOYMENT\tSTATE\tAGE\tEXPIRES\tPROJECT")
		for _, r := range rows {
			expires := "-"
			if !r.Expires.IsZero() {
				expires = r.Expires.Local().Format("2006-01-02 15:04")
			}
			fmt.Fprintf(table, "%s\t%s\t%s\t%v\t%s\t%s\n",
				r.Name, r.Deployment, r.State, time.Since(r.Created).Round(time.Second), expires, plaintext.Clean(cmp.Or(r.Project, "-")))
		}
		return errors.Join(table.Flush(), unreadable)
	}
	return cmd
}
