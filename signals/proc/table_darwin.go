package proc

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func processes() ([]process, error) {
	const zombie = 5 // SZOMB in sys/proc.h
	all, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	var table []process
	for _, p := range all {
		if p.Proc.P_stat != zombie {
			table = append(table, process{
				pid: int(p.Proc.P_pid), parent: int(p.Eproc.Ppid), group: int(p.Eproc.Pgid),
				name: unix.ByteSliceToString(p.Proc.P_comm[:]),
			})
		}
	}
	return table, err
}

// environment returns pid's arguments and environment, NUL-separated.
func environment(pid int) []byte {
	data, _ := unix.SysctlRaw("kern.procargs2", pid)
	return data
}

// diedBeforeExec cannot tell on macOS, and a command must never run twice.
func diedBeforeExec(int) bool { return false }

// macOS has neither a parent-death signal nor subreapers: groups and tags do the work.

func dieWithParent(*syscall.SysProcAttr) {}

const adoptsOrphans = false

func adoptOrphans() error { return nil }
