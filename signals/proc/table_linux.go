package proc

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The places of /proc/PID/stat's fields, counted from the one after the name.
const (
	stateField, parentField, groupField = 0, 1, 2
	flagsField, threadsField, sizeField = 6, 17, 20
	startCodeField                      = 23
	envStartField, envEndField          = 47, 48
)

// execTime is how long we wait for a process that we caught in the middle of exec.
const execTime = time.Second

func processes() ([]process, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var table []process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, alive := readProcess(pid); alive {
				table = append(table, p)
			}
		}
	}
	return table, nil
}

// readStat splits "pid (name) fields...", where name may hold anything.
func readStat(pid int) (name string, fields []string) {
	stat, _ := readOnce(pid, "stat", make([]byte, 2<<10))
	open, shut := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if open < 0 || shut < open {
		return "", nil
	}
	return string(stat[open+1 : shut]), strings.Fields(string(stat[shut+1:]))
}

func readProcess(pid int) (p process, alive bool) {
	const kernelThread = 0x00200000 // PF_KTHREAD
	name, fields := readStat(pid)
	// A main thread reads as a zombie while the other threads still run.
	if len(fields) <= threadsField || fields[stateField] == "Z" && fields[threadsField] == "1" {
		return p, false
	}
	p = process{pid: pid, name: name}
	p.parent, _ = strconv.Atoi(fields[parentField])
	p.group, _ = strconv.Atoi(fields[groupField])
	flags, _ := strconv.Atoi(fields[flagsField])
	return p, flags&kernelThread == 0
}

// diedBeforeExec is asked about a child whose start has returned, and that has not been waited for.
// On some kernels, such as Debian 12's, a start returns while the child is still within exec, so it must also be exiting.
func diedBeforeExec(pid int) bool {
	const died = 0x40 | 0x04 // PF_FORKNOEXEC and PF_EXITING
	_, fields := readStat(pid)
	if len(fields) <= flagsField || fields[parentField] != strconv.Itoa(os.Getpid()) {
		return false
	}
	flags, _ := strconv.Atoi(fields[flagsField])
	return flags&died == died
}

// environment returns the NUL-separated environment that pid was started with.
func environment(pid int) []byte {
	// Time is counted in pauses, so that our own starvation does not use it up.
	for range execTime / time.Millisecond {
		if data, err := readEnviron(pid); len(data) > 0 || err != nil {
			return data
		}
		if _, fields := readStat(pid); hasNoEnvironment(fields) {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return nil
}

// readEnviron takes the file in one read: an exec between two would cut it short.
func readEnviron(pid int) ([]byte, error) {
	for size := 16 << 10; ; size *= 4 {
		if data, err := readOnce(pid, "environ", make([]byte, size)); len(data) < size {
			return data, err
		}
	}
}

// readOnce returns what one read gives of a process's file, and fails only if it cannot be opened.
// It is called for every process after every command, and an os.File would triple the system calls.
func readOnce(pid int, name string, buf []byte) ([]byte, error) {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/"+name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	n, _ := unix.Read(fd, buf)
	_ = unix.Close(fd)
	return buf[:max(n, 0)], nil
}

// hasNoEnvironment tells a process that is ending, or was given none, from one caught in exec.
func hasNoEnvironment(stat []string) bool {
	return len(stat) <= envEndField || stat[sizeField] == "0" || stat[startCodeField] != "0" && stat[envStartField] == stat[envEndField]
}

func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

const adoptsOrphans = true

func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }
