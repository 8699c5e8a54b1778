//go:build !linux

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/kubetest/kubetest/signals/proc"
)

func unsupported() error {
	return fmt.Errorf("%s has no namespaces: %w", runtime.GOOS, errors.ErrUnsupported)
}

// Roles are the jobs that the binary must dispatch for this package.
func Roles() []proc.Role { return nil }

// OpenTerminal returns the two ends of a new terminal.
func OpenTerminal() (outer, inner *os.File, err error) { return nil, nil, unsupported() }

func (*Host) spawn(context.Context, bool) (*os.Process, error) { return nil, unsupported() }
