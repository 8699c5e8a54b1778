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
	startCodeField, envEndField         = 23, 48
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
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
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

// environment returns the NUL-separated environment that pid was started with.
func environment(pid int) []byte {
	for deadline := time.Now().Add(execTime); ; time.Sleep(time.Millisecond) {
		data, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
		if len(data) > 0 || err != nil || time.Now().After(deadline) {
			return data
		}
		if _, fields := readStat(pid); !inExec(fields) {
			data, _ = os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ") // it may just have left
			return data
		}
	}
}

// inExec reports whether a process has its new memory but not yet an environment in it.
func inExec(stat []string) bool {
	return len(stat) > envEndField && stat[sizeField] != "0" && (stat[envEndField] == "0" || stat[startCodeField] == "0")
}

func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }
