//go:build !linux

package sandbox

import (
	"errors"
	"fmt"
	"net"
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

func spawn() (*os.Process, *net.UnixConn, error) { return nil, nil, unsupported() }

func socketPair() (*net.UnixConn, *os.File, error) { return nil, nil, unsupported() }
