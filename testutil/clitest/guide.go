package clitest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	// block is a fenced block, and the file that the sentence before it says to save it as.
	block = regexp.MustCompile("(?ms)(?:[Ss]ave this as\\s`([^`]+)`:\n\n)?^```(\\w*)\n(.*?)^```$")
	// varying is what differs between two runs: times of day, durations, counts of restarts and generated names.
	varying = regexp.MustCompile(`\d\d:\d\d:\d\d |\b(\d+m)?\d+(\.\d+)?m?s\b|\d+ times|-[a-z0-9]{5,10}\b`)
	failure = regexp.MustCompile(`(?m)^(FAIL|Failures)`)
)

// Follow does what a page of docs/guides says, as a reader would. It saves the files that the page says to save, and runs its
// console blocks. A command must fail if a failure is shown under it, and otherwise pass. It must print each line shown under it.
func (s *Sandbox) Follow(guide string) {
	s.t.Helper()
	if err := os.Symlink(s.Binary, filepath.Join(s.Bin, "kubetest")); err != nil {
		s.t.Fatal(err)
	}
	commands := 0
	for _, match := range block.FindAllStringSubmatch(s.Read(filepath.Join(Root(s.t), "docs/guides", guide)), -1) {
		if file, language, text := match[1], match[2], match[3]; file != "" {
			s.Write(file, text)
		} else if language == "console" {
			for _, entry := range strings.Split("\n"+text, "\n$ ")[1:] {
				command, shown, _ := strings.Cut(entry, "\n")
				s.try(command, shown)
				commands++
			}
		}
	}
	if commands == 0 {
		s.t.Errorf("%s has no command", guide)
	}
	s.AssertClean()
}

// FollowOperatorGuide follows that guide in a copy of the example that it is about.
func (s *Sandbox) FollowOperatorGuide() {
	s.t.Helper()
	if err := os.CopyFS(s.Dir, os.DirFS(filepath.Join(Root(s.t), "examples/controller"))); err != nil {
		s.t.Fatal(err)
	}
	s.Follow("operator.md")
}

func (s *Sandbox) try(command, shown string) {
	s.t.Helper()
	shell := exec.CommandContext(s.t.Context(), "bash", "-c", command)
	shell.Dir, shell.Env = s.Dir, s.Env
	output, err := shell.CombinedOutput()
	if (err != nil) != failure.MatchString(shown) {
		s.t.Fatalf("%s: %v\n%s", command, err, output)
	}
	printed := varying.ReplaceAllString(string(output), "")
	for line := range strings.Lines(varying.ReplaceAllString(shown, "")) {
		if line = strings.TrimSpace(line); line != "..." && !strings.Contains(printed, line) {
			s.t.Errorf("%s did not print %q:\n%s", command, line, output)
		}
	}
}
