package lifecycle

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestCtrlCOnATerminalReachesTheTestOnce(t *testing.T) {
	w := newWorld(t, "ON_TEST="+offspring+polite)
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer keyboard.Close()
	number, err := unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)
	if err != nil || unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0) != nil {
		t.Fatalf("cannot set up a terminal: %v", err)
	}
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	go func() { _, _ = io.Copy(io.Discard, keyboard) }()

	p := w.StartWith(func(cmd *exec.Cmd) {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	}, fullRun()...)
	w.awaitCall(p, "hanging")
	if _, err := keyboard.WriteString("\x03"); err != nil {
		t.Fatal(err)
	}
	p.Wait().Expect(130)
	w.expectCalls("up up-end test hanging int logs logs-end down down-end")
	w.assertNothingLeft()
}

func TestProwsAbortCountsAsOneSignal(t *testing.T) {
	w := newWorld(t, `ON_TEST=trap 'note int; await gate; note cleaned; exit' INT; hang`)
	p := w.Start(fullRun("--grace-period=1h")...)
	w.awaitCall(p, "hanging")
	// Both go to one thread: two threads would handle them in either order.
	pid := p.Cmd.Process.Pid
	if err := errors.Join(unix.Tgkill(pid, pid, unix.SIGINT), unix.Tgkill(pid, pid, unix.SIGTERM)); err != nil {
		t.Fatal(err)
	}
	w.awaitCall(p, "int")
	w.Write("gate", "")
	p.Wait().Expect(130)
	w.expectCalls("up up-end test hanging int cleaned logs logs-end down down-end")
}

func TestAFullDiskFailsTheRunAndStillTearsDown(t *testing.T) {
	// A limit on file size fails writes as a full disk does, and needs no mount.
	w := newWorld(t, `ON_TEST=note hanging; await gate; head -c 2000000 /dev/zero | tr '\0' x; `+polite)
	p := w.Start(fullRun()...)
	w.awaitCall(p, "hanging")
	if err := unix.Prlimit(p.Cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 100, Max: 100}, nil); err != nil {
		t.Fatal(err)
	}
	w.Write(w.notes, "") // the plugin inherits the limit
	w.Write("gate", "")
	p.Wait().Expect(3, "cannot write to the run directory")
	if result := w.Result("_artifacts"); result.ExitCode == 0 {
		t.Error("the last report that could be written says passed")
	}
	w.assertNothingLeft()
}

func TestHugeOutputIsStreamed(t *testing.T) {
	const gibibyte, line = 1 << 30, 50_000_000
	size := gibibyte
	if raceDetector {
		size /= 64 // the detector makes each byte ten times dearer
	}
	w := newWorld(t, fmt.Sprintf(`ON_TEST=yes 'a line of chatter from a talkative test' | head -c %d; `+
		`head -c %d /dev/zero | tr '\0' x; echo; echo the end; exit 1`, size, line))
	p := w.Start(fullRun()...)
	p.Wait().Expect(1, "the end")
	if resident := p.Cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10; resident > 150 && !raceDetector {
		t.Errorf("the runner used %d MiB", resident)
	}
	if log, err := os.Stat(w.Path("_artifacts/logs/Test.log")); err != nil || log.Size() < int64(size+line) {
		t.Errorf("the log is incomplete: %v", err)
	}
	for _, name := range []string{"junit_runner.xml", "junit_specs.xml"} {
		w.junit("_artifacts/" + name)
		if report := w.Read("_artifacts/" + name); len(report) > 1<<20 {
			t.Errorf("%s has %d bytes", name, len(report))
		}
	}
}
