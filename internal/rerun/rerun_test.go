package rerun_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/internal/rerun"
)

func TestTheShellDeliversAFocusForExactlyThatSpec(t *testing.T) {
	for _, name := range []string{"[sig-apps] a (b) c.* $HOME|`id`", `it's "quoted" \ !`, "two\nlines\t\x1b[31m\x00", "“curly” é \xff", ""} {
		command := rerun.Command([]string{"printf", "%s"}, "My suite (v2)", name)
		out, err := exec.Command("sh", "-c", command).Output()
		if err != nil || strings.ContainsAny(command, "\n\x1b“") {
			t.Fatalf("%q: %v", command, err)
		}
		focus := regexp.MustCompile(strings.TrimPrefix(string(out), "--focus="))
		if !focus.MatchString("My suite (v2) "+name) || focus.MatchString("My suite (v2) "+name+" too") || focus.MatchString("My suite (v2) also "+name) {
			t.Errorf("%s does not match %q alone", focus, name)
		}
	}
}

func TestATestCommandIsRepeatedWhole(t *testing.T) {
	if got, want := rerun.Command([]string{"kubetest", "--test-cmd=./my test"}, "", "case"), `kubetest '--test-cmd=./my test'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
