package proc

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// roleWord, as the first argument, marks a re-execution of this binary.
const roleWord = "__role"

// Role is a job that the binary re-executes itself for.
type Role struct {
	Name string
	// Main's context ends on SIGINT, SIGTERM or SIGHUP. Its error is printed and is exit 1.
	Main func(ctx context.Context, args []string) error
}

// Self returns the command that runs this binary in the named role.
func Self(role string, args ...string) Command {
	path, err := os.Executable()
	if err != nil {
		path = os.Args[0]
	}
	return Command{Path: path, Args: append([]string{roleWord, role}, args...), Name: role}
}

// Dispatch runs the role that argv (os.Args) asks for, if it asks for one, and returns
// the exit code. A main, or a TestMain, whose code uses Self must call it before anything else.
func Dispatch(argv []string, roles ...Role) (code int, handled bool) {
	argv, _ = splitAfterLock(argv)
	if code, handled = dispatch(argv, roles...); handled || len(argv) < 3 || argv[1] != roleWord {
		return code, handled
	}
	fmt.Fprintf(os.Stderr, "this binary has no role %q\n", argv[2])
	return 2, true
}

func dispatch(argv []string, roles ...Role) (code int, handled bool) {
	at := slices.IndexFunc(roles, func(role Role) bool { return len(argv) >= 3 && argv[1] == roleWord && argv[2] == role.Name })
	if at < 0 {
		return 0, false
	}
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals()...)
	defer stop()
	if err := roles[at].Main(ctx, argv[3:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1, true
	}
	return 0, true
}

func stopSignals() []os.Signal { return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} }
