//go:build !linux

package enter

import (
	"context"
	"fmt"
	"runtime"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/signals/proc"
)

// Roles are the jobs that the binary must dispatch for a Way.
func (Way) Roles() []proc.Role { return nil }

// Prefix implements deployers.NetworkEnterer.
func (Way) Prefix(context.Context, deployers.Ref, bool) ([]string, error) {
	return nil, fmt.Errorf("%s has no network namespaces; run on Linux, or use kubectl port-forward", runtime.GOOS)
}
