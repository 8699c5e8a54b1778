package gotest

import (
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/artifacts/events"
)

// watch keeps the watchdog on the active tests, after a change to one. So a test's time is not its subtests', nor its wait
// for a turn. A test whose subtests are all paused may be working or waiting: while no other is active, nil stands for those.
func (t *transcript) watch(changed *test) {
	for _, test := range []*test{changed, changed.parent} {
		if test == nil || test.watched == (test.result.Status == events.Running && test.active()) {
			continue
		}
		test.watched = !test.watched
		if test.watched {
			t.active++
			t.watchdog.Start(test, 0)
		} else {
			t.active--
			t.watchdog.Stop(test)
		}
	}
	if t.open > 0 && t.active == 0 {
		t.watchdog.Start(nil, 0)
	} else {
		t.watchdog.Stop(nil)
	}
}

// timedOut fails the tests for which the process was stopped, given the stacks that it printed.
func (t *transcript) timedOut(hung []*test, dump string) {
	running := t.running()
	if slices.Contains(hung, nil) {
		hung = slices.DeleteFunc(slices.Clone(running), func(test *test) bool { return test.paused || test.open > test.waiting })
	}
	if len(hung) == 0 { // some test must fail, or the binary would be started for ever
		hung = running
	}
	for _, test := range hung {
		if test != t.current {
			_, _ = io.WriteString(test.log, dump)
		}
		t.fail(test, t.watchdog.Message(stacksOf(dump, t.pkg.Functions[test.key.Test].Name)))
	}
	for _, test := range running {
		if test.result.Status == events.Running {
			t.abandon(test, "another test timed out")
		}
	}
}

var (
	goroutineID = regexp.MustCompile(`^goroutine (\d+) `)
	creatorID   = regexp.MustCompile(`(?m)^created by .* in goroutine (\d+)$`)
	// clutter matches the runtime's own frames, and the addresses of the others.
	clutter = regexp.MustCompile(`(?m)^runtime\..*\n\t.*\n?| \+0x[0-9a-f]+.*$| gp=\S+ m=\S+(?: mp=\S+)?`)
)

// stacksOf returns the goroutines of a dump that are in a test function or were started from it, less those that wait for subtests.
func stacksOf(dump, function string) string {
	stacks := strings.Split(dump, "\n\n")
	started := map[string][]string{}
	var own []string
	for _, stack := range stacks {
		if !goroutineID.MatchString(stack) {
			continue
		}
		if strings.Contains(stack, "."+function+"(") || strings.Contains(stack, "."+function+".") {
			own = append(own, stack)
		} else if creator := creatorID.FindStringSubmatch(stack); creator != nil {
			started[creator[1]] = append(started[creator[1]], stack)
		}
	}
	var tests, others []string
	for ; len(own) > 0; own = own[1:] {
		own = append(own, started[goroutineID.FindStringSubmatch(own[0])[1]]...)
		stack := clutter.ReplaceAllString(own[0], "")
		switch _, frames, _ := strings.Cut(stack, "\n"); {
		case strings.HasPrefix(frames, "testing."):
		case strings.Contains(frames, "\ntesting.tRunner("):
			tests = append(tests, stack)
		default:
			others = append(others, stack)
		}
	}
	return strings.Join(append(tests, others...), "\n\n")
}
