package proc

import (
	"context"
	"errors"
	"io"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const residentRole = "resident"

// becomeResident turns a supervisor whose command left processes running into
// their resident. Executing anew keeps the children and changes the tags, so that
// the resident belongs to the command's owner and no longer to the run.
func (j job) becomeResident() error {
	for fd := ordersFD; fd < firstOutputFD+j.Outputs; fd++ {
		if fd != reportsFD {
			_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFD, 0)
		}
	}
	resident := ownRole(residentRole, strconv.Itoa(j.Outputs))
	return syscall.Exec(resident.Path, append([]string{resident.Path}, resident.Args...), j.ResidentEnv)
}

// reside is the resident role. It stays the ancestor by which Reap finds the kept
// processes, and reads what they print, which would otherwise kill them with SIGPIPE.
func reside(_ context.Context, args []string) error {
	if len(args) != 1 {
		return errors.New("want the number of output pipes")
	}
	outputs, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(ordersFD, "orders")) // it closes when Run has read its share
		for i := range outputs {
			go func() { _, _ = io.Copy(io.Discard, os.NewFile(uintptr(firstOutputFD+i), "output")) }()
		}
	}()
	if _, err := reapUntil(0); !errors.Is(err, syscall.ECHILD) {
		return err
	}
	return nil
}
