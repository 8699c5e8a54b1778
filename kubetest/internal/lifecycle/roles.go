package lifecycle

import (
	"context"
	"errors"
	"fmt"

	"github.com/kubetest/kubetest/internal/rundir"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/signals/proc"
)

// Roles returns the processes that outlive a run. The first argument of each is the ledger.
func Roles(environment func() (cluster.Environment, error)) []proc.Role {
	role := func(name string, words int, main func(context.Context, cluster.Environment, runner.Terminal, []string) error) proc.Role {
		return proc.Role{Name: name, Main: func(ctx context.Context, args []string) error {
			e, err := environment()
			if err != nil || len(args) != 1+words {
				return errors.Join(err, fmt.Errorf("want a ledger and %d more arguments", words))
			}
			e.Ledger.Home = args[0]
			return main(ctx, e, runner.Unattended(rundir.NewRedactor(e.Env, nil)), args[1:])
		}}
	}
	return []proc.Role{
		role(guardianRole, 1, func(ctx context.Context, e cluster.Environment, terminal runner.Terminal, args []string) error {
			return guard(ctx, e, args[0], terminal)
		}),
		role(cluster.SpareRole, 1, func(ctx context.Context, e cluster.Environment, terminal runner.Terminal, args []string) error {
			return makeSpare(ctx, e, args[0], terminal)
		}),
		role(cluster.KeeperRole, 2, func(ctx context.Context, e cluster.Environment, terminal runner.Terminal, args []string) error {
			return e.Keep(ctx, args[0], args[1], func(ctx context.Context) error {
				_, err := Sweep(context.WithoutCancel(ctx), e, SweepRequest{Only: args[0]}, terminal)
				return err
			})
		}),
	}
}
