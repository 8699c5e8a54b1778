package image

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/podcover"
)

// coveredProgram calls the function that its argument names, says so, and waits unless that has ended it.
const coveredProgram = `package main
import ("os"; "app/lib"; "time")
func main() { lib.Do(os.Args[1]); os.Stdout.WriteString("done\n"); time.Sleep(time.Hour) }
`

const coveredLibrary = `package lib
import "os"
func Do(what string) {
	switch what {
	case "exits": os.Exit(3)
	case "stopped": print()
	case "lives": print()
	case "never": print()
	}
}
`

func TestAProgramBuiltForCoverageLeavesItsCountersHoweverItEnds(t *testing.T) {
	b, ref := newBuilder(t), deployers.Ref{StateDir: t.TempDir()}
	b.Cover = true
	write(t, b.Dir+"/go.mod", "module app\ngo 1.16\n")
	write(t, b.Dir+"/cmd/main.go", coveredProgram)
	write(t, b.Dir+"/lib/lib.go", coveredLibrary)
	check(t, podcover.Prepare(ref))
	write(t, ref.CoverDir()+"/an earlier build/process/counters", "")
	built, image := build(t, b, "./cmd:/app")
	config, err := image.ConfigFile()
	check(t, err)
	if !built.Covered || config.Config.StopSignal != "SIGPWR" {
		t.Fatalf("built %+v with %+v", built, config.Config)
	}
	start := func(what string) *exec.Cmd {
		process := exec.Command(filepath.Join(filepath.Dir(built.Archive), "program"), what)
		process.Env = []string{strings.Replace(config.Config.Env[1], deployers.CoverMount, ref.CoverDir(), 1)}
		said, err := process.StdoutPipe()
		check(t, err)
		check(t, process.Start())
		t.Cleanup(func() { _, _ = process.Process.Kill(), process.Wait() })
		_, _ = bufio.NewReader(said).ReadString('\n')
		return process
	}
	_ = start("exits").Wait()
	stopped := start("stopped")
	check(t, stopped.Process.Signal(syscall.SIGPWR))
	if err := stopped.Wait(); err == nil || !strings.Contains(err.Error(), "terminated") {
		t.Errorf("the stop signal must end it as SIGTERM would; it ended with %v", err)
	}
	start("lives")

	file, err := podcover.Collect(t.Context(), ref, []deployers.Image{built}, t.TempDir(), os.Environ())
	check(t, err)
	profile, err := os.ReadFile(file)
	check(t, err)
	lines := strings.Split(string(profile), "\n")
	for line, count := range map[string]string{"3": "3", "5": "1", "6": "1", "7": "1", "8": "0"} {
		if !slices.ContainsFunc(lines, func(l string) bool {
			return strings.HasPrefix(l, "app/lib/lib.go:"+line+".") && strings.HasSuffix(l, " "+count)
		}) {
			t.Errorf("want line %s executed %s times in:\n%s", line, count, profile)
		}
	}
	shows := strings.Contains(string(profile), podcover.File) || exists(b.Dir+"/cmd/"+podcover.File)
	if shows || exists(ref.CoverDir()+"/an earlier build") {
		t.Errorf("our own file shows, or the counters of an earlier build are left:\n%s", profile)
	}
	if single, _ := build(t, b, "./cmd/main.go"); !single.Covered {
		t.Error("a single file was not built for coverage")
	}
}
