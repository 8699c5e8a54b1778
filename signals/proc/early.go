package proc

import (
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"
)

// afterLockFlag, as a role's last argument, names a file whose lock the role waits for.
const afterLockFlag = "--after-lock="

// The program's other packages take most of the time of a start to initialise, and come later than
// this one. A supervisor needs none of them, and a role that is usually dismissed unused needs them last.
func init() { //nolint:gochecknoinits // it has to come before the other packages' initialisers
	if code, handled := dispatch(os.Args, Role{Name: supervisorRole, Main: supervise}, Role{Name: keeperRole, Main: keep}); handled {
		os.Exit(code)
	}
	if _, lock := splitAfterLock(os.Args); lock != "" {
		signal.Notify(make(chan os.Signal, 1), stopSignals()...) // and pay them no heed
		awaitLock(lock)
	}
}

// SelfAfter is Self for a role that has nothing to do while another process holds a file's
// flock. It costs next to nothing until then, and only SIGKILL ends it. If the file cannot be
// locked, the role begins at once, so it must still check for itself what the lock stands for.
func SelfAfter(lock, role string, args ...string) Command {
	command := Self(role, args...)
	command.Args = append(command.Args, afterLockFlag+lock)
	return command
}

func splitAfterLock(argv []string) (rest []string, lock string) {
	if len(argv) > 3 && argv[1] == roleWord {
		if lock, found := strings.CutPrefix(argv[len(argv)-1], afterLockFlag); found {
			return argv[:len(argv)-1], lock
		}
	}
	return argv, ""
}

func awaitLock(path string) {
	file, err := os.Open(path)
	if err != nil {
		return
	}
	defer file.Close()
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_SH)
	}
}
