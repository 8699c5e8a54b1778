package proc

import (
	"context"
	"time"
)

// Scope is how the commands started under a context are tagged and stopped.
type Scope struct {
	Tag   string          // Reap(Tag) ends whatever these commands still run
	Grace time.Duration   // from SIGINT to SIGKILL
	Kill  <-chan struct{} // closing it ends the grace period
}

const defaultGrace = 10 * time.Second

type scopeKey struct{}

// WithScope returns a context whose commands belong to scope.
func WithScope(ctx context.Context, scope Scope) context.Context {
	return context.WithValue(ctx, scopeKey{}, scope)
}

// ScopeOf returns the scope of the commands that are started under ctx.
func ScopeOf(ctx context.Context) Scope {
	if scope, ok := ctx.Value(scopeKey{}).(Scope); ok {
		return scope
	}
	return Scope{Grace: defaultGrace}
}
