package proc

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// One of these, as the first argument, marks a re-execution of this binary.
const (
	roleWord = "__role"
	// ownRoleWord is for the roles that any command may need. It is a flag, so that a
	// test binary that lacks a call of Dispatch refuses it, and does not run its tests again.
	ownRoleWord = "--kubetest-role-for-proc.Dispatch"
)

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

// ownRole is Self for a role of this package.
func ownRole(role string, args ...string) Command {
	command := Self(role, args...)
	command.Args[0] = ownRoleWord
	return command
}

// Dispatch runs the role that argv (os.Args) asks for, if it asks for one, and returns
// the exit code. A main, or a TestMain, must call it before anything else if its code uses Self,
// or runs a command with other Leftovers than KillTagged.
func Dispatch(argv []string, roles ...Role) (code int, handled bool) {
	if len(argv) < 3 || argv[1] != roleWord && argv[1] != ownRoleWord {
		return 0, false
	}
	roles = append([]Role{{Name: supervisorRole, Main: supervise}, {Name: residentRole, Main: reside}}, roles...)
	at := slices.IndexFunc(roles, func(role Role) bool { return role.Name == argv[2] })
	if at < 0 {
		fmt.Fprintf(os.Stderr, "this binary has no role %q\n", argv[2])
		return 2, true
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
