package cli

import (
	"context"
	"errors"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/signals"
)

// standalone runs a command that is not a run: it shows progress, and the first signal cancels it.
func (a App) standalone(ctx context.Context, do func(context.Context, runner.Terminal) error) error {
	interrupts, stop := signals.Watch()
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case interrupt := <-interrupts:
			cancel(interrupt)
		case <-ctx.Done():
		}
	}()
	screen := a.console(false)
	defer screen.Close()
	err := do(ctx, runner.Terminal{Events: screen, Redactor: a.redactor})
	if interrupt, ok := errors.AsType[signals.Interrupt](context.Cause(ctx)); ok {
		screen.Emit(events.Event{Notice: interrupt.Error()})
		return exitCode(events.Interrupted.ExitCode(int(interrupt.Signal)))
	}
	return err
}
