//go:build guides

// Package guides follows the guides as a reader would, so that they cannot rot.
package guides

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

var (
	// block is a fenced block, and the file that the sentence before it says to save it as.
	block = regexp.MustCompile("(?ms)(?:[Ss]ave this as\\s`([^`]+)`:\n\n)?^```(\\w*)\n(.*?)^```$")
	// varying is what differs between two runs: times of day, durations and generated names.
	varying = regexp.MustCompile(`\d\d:\d\d:\d\d |\b(\d+m)?\d+(\.\d+)?m?s\b|kt-[a-z2-7]{8}`)
	failure = regexp.MustCompile(`(?m)^FAILED`)
)

func TestTheGuidesWork(t *testing.T) {
	for _, name := range []string{"chart.md", "ci.md", "moving.md"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			follow(t, clitest.New(t), filepath.Join(clitest.Root(t), "docs/guides", name))
		})
	}
}

// follow saves the guide's files and runs its console blocks. A command must fail if FAILED is
// shown under it, and otherwise pass. Each line shown under it must be part of what it prints.
func follow(t *testing.T, s *clitest.Sandbox, guide string) {
	if err := os.Symlink(s.Binary, filepath.Join(s.Bin, "kubetest")); err != nil {
		t.Fatal(err)
	}
	commands := 0
	for _, match := range block.FindAllStringSubmatch(s.Read(guide), -1) {
		if file, language, text := match[1], match[2], match[3]; file != "" {
			s.Write(file, text)
		} else if language == "console" {
			for _, entry := range strings.Split("\n"+text, "\n$ ")[1:] {
				command, shown, _ := strings.Cut(entry, "\n")
				check(t, s, command, shown)
				commands++
			}
		}
	}
	if commands == 0 {
		t.Error("the guide has no command")
	}
	s.AssertClean()
}

func check(t *testing.T, s *clitest.Sandbox, command, shown string) {
	shell := exec.CommandContext(t.Context(), "bash", "-c", command)
	shell.Dir, shell.Env = s.Dir, s.Env
	output, err := shell.CombinedOutput()
	if (err != nil) != failure.MatchString(shown) {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	printed := varying.ReplaceAllString(string(output), "")
	for line := range strings.Lines(varying.ReplaceAllString(shown, "")) {
		if line = strings.TrimSpace(line); line != "..." && !strings.Contains(printed, line) {
			t.Errorf("%s did not print %q:\n%s", command, line, output)
		}
	}
}
