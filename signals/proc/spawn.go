package proc

import "os"

// Spawn starts a process with exactly these attributes: no session, tag or signal is added.
// It is for a process in a PID namespace, whose descendants the kernel ends with
// it. The caller waits for it, and sees to it that it cannot outlive the caller.
func Spawn(path string, argv []string, attr *os.ProcAttr) (*os.Process, error) {
	return os.StartProcess(path, argv, attr)
}
