package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/lifecycle"
	"github.com/kubetest/kubetest/kubetest/internal/resolve"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
	"github.com/kubetest/kubetest/signals"
)

func (a App) sweepCommand() *cobra.Command {
	var request lifecycle.SweepRequest
	typed := newDocument()
	cmd := &cobra.Command{
		Use: "sweep", Short: "Remove what dead or expired runs left", Args: noWords,
		Long: "Sweep finishes the runs whose process died, and removes the clusters that have expired or whose\n" +
			"removal failed. With --deployment it also searches that cloud for expired clusters, by their labels.",
	}
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "list what is due and remove nothing")
	typed.Define(cmd.Flags(), "sweep")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var p usage.Problems
		m, err := a.Environment()
		p.Add(err)
		if typed.Deployment.Value != "" {
			deployer, err := m.Deployer(typed.Deployment.Value)
			if p.Add(err); err == nil {
				request.Cloud, request.Options = &deployer, resolve.Options(m, deployer, typed.Options.Value, &p)
			}
		} else if len(typed.Options.Value) > 0 {
			p.Addf("--option needs --deployment")
		}
		if err := p.Err(); err != nil {
			return err
		}
		if request.Cloud != nil && !cluster.Can[deployers.Finder](*request.Cloud, request.Options) {
			fmt.Fprintf(a.Stderr, "note: the %s deployment cannot be searched by labels, so only the ledger is swept\n",
				typed.Deployment.Value)
		}

		swept, err := a.sweep(cmd.Context(), m, request)
		if typed.Output.Value.JSON {
			return errors.Join(err, printJSON(a.Stdout, append([]lifecycle.Swept{}, swept...)))
		}
		for _, one := range swept {
			verb := "could not remove"
			if request.DryRun {
				verb = "would remove"
			} else if one.Removed {
				verb = "removed"
			}
			fmt.Fprintf(a.Stdout, "%s %s (%s): %s\n", verb, one.Name, one.Deployment, one.Reason)
		}
		if len(swept) == 0 && err == nil {
			fmt.Fprintln(a.Stderr, "no cluster is due")
		}
		return err
	}
	return cmd
}

// sweep lets the removals finish after a first signal. After a second, the ledger keeps them for the next sweep.
func (a App) sweep(ctx context.Context, m cluster.Environment, request lifecycle.SweepRequest) ([]lifecycle.Swept, error) {
	interrupts, stop := signals.Watch()
	defer stop()
	screen := a.console(false)
	defer screen.Close()
	var swept []lifecycle.Swept
	done := make(chan error, 1)
	go func() {
		var err error
		swept, err = lifecycle.Sweep(ctx, m, request, runner.Terminal{Events: screen, Redactor: a.redactor})
		done <- err
	}()
	var first error
	for {
		select {
		case err := <-done:
			return swept, cmp.Or(err, first)
		case interrupt := <-interrupts:
			if first != nil {
				return nil, first
			}
			first = interrupt
			screen.Emit(events.Event{Time: time.Now(), Notice: "finishing the removals. Another Ctrl-C leaves them to the next sweep."})
		}
	}
}
