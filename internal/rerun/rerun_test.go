package rerun_test

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rerun"
)

func TestTheShellDeliversAFocusForExactlyThatSpec(t *testing.T) {
	for _, name := range []string{
		"[sig-apps] a (b) c.* $HOME|`id`", `it's "quoted" \ !`, "two\nlines\t\x1b[31m\x00", "“curly” é \xff", "###[group]", "",
	} {
		command := rerun.Line(run("printf", "%s"), events.Test{Suite: "My suite (v2)", Name: name})
		out, err := exec.Command("sh", "-c", command).Output()
		if err != nil || strings.ContainsAny(command, "\n\x1b“") {
			t.Fatalf("%q: %v", command, err)
		}
		focus := regexp.MustCompile(strings.TrimPrefix(string(out), "--focus="))
		if !focus.MatchString("My suite (v2) "+name) || focus.MatchString("My suite (v2) "+name+" too") ||
			focus.MatchString("My suite (v2) also "+name) {
			t.Errorf("%s does not match %q alone", focus, name)
		}
	}
}

func run(command ...string) events.Result { return events.Result{Run: events.Run{Rerun: command}} }

func TestTheLineIsMadeOfTheRunAndTheTest(t *testing.T) {
	kept := run("kubetest", "--up", "--test", "--down")
	kept.Clusters = []events.Cluster{{Kept: &events.Kept{Rerun: []string{"kubetest", "--test"}}}}
	selected := events.Test{Rerun: []string{"--focus=^TestA$"}}
	for want, got := range map[string]string{
		`kubetest --test-cmd='./my test'`:         rerun.Line(run("kubetest", "--test-cmd=./my test"), events.Test{Name: "case"}),
		`kubetest --test --focus='^TestA$'`:       rerun.Line(kept, selected),
		`kubetest --focus='^TestA$' -- make test`: rerun.Line(run("kubetest", "--", "make", "test"), selected),
		`kubetest --extract=v1.32.3`: rerun.Line(kept, events.Test{
			Commands: &events.Commands{Anywhere: []string{"kubetest", "--extract=v1.32.3"}},
		}),
		``: rerun.Line(run(), selected),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
