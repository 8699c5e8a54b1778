package proc

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

func processes() ([]process, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	var table []process
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, alive := readStat(pid); alive {
				table = append(table, p)
			}
		}
	}
	return table, nil
}

// readStat parses "pid (name) state parent group ...", where name may hold anything.
func readStat(pid int) (p process, alive bool) {
	const stateField, parentField, groupField, threadsField = 0, 1, 2, 17
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	open, shut := bytes.IndexByte(stat, '('), bytes.LastIndexByte(stat, ')')
	if open < 0 || shut < open {
		return p, false
	}
	fields := strings.Fields(string(stat[shut+1:]))
	// A main thread reads as a zombie while the other threads still run.
	if len(fields) <= threadsField || fields[stateField] == "Z" && fields[threadsField] == "1" {
		return p, false
	}
	p = process{pid: pid, name: string(stat[open+1 : shut])}
	p.parent, _ = strconv.Atoi(fields[parentField])
	p.group, _ = strconv.Atoi(fields[groupField])
	return p, true
}

// environment returns the NUL-separated environment that pid was started with.
func environment(pid int) []byte {
	data, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	return data
}

func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }
