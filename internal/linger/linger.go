// Package linger lets a call that is in flight hear its reply after a cancellation.
package linger

import (
	"context"
	"time"
)

// After returns a context that ends grace after ctx does, or when stop is called.
func After(ctx context.Context, grace time.Duration) (longer context.Context, stop func()) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return longer, func() { forget(); cancel() }
}
