package lifecycle_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/kubetest/internal/cluster"
)

const stepsFile = `env: {WHO: job}
steps:
  - {name: install, run: [act, note install-$WHO], cleanup: [act, note uninstall-$WHO], env: {WHO: step}}
  - {name: first, test: [act, note first-$WHO; $FIRST]}
  - {name: between, run: [act, note between; $BETWEEN], cleanup: [note, undo-between]}
  - {name: second, test: [note, second]}
`

func TestThePlanHasTheStepsThatTheJobNeeds(t *testing.T) {
	r := newRig(t, stepsFile)
	const tests, cleanups = "first, between, second, DumpClusterLogs", ", cleanup of between, cleanup of install, TearDown"
	for _, row := range [][2]string{
		{"--up", "Up, install"},
		{"--up --addons=a", "Up, Addons, install"},
		{"--up --test", "Up, install, " + tests},
		{"--up --test --down", "Up, install, " + tests + cleanups},
		{"--up --focus=first", "SelectSpecs, Up, install, " + tests},
		{"--up --spare -- true", "Prepare, Up, install, Test, DumpClusterLogs"},
		{"--up --clusters=2 -- true", "Up, Up, install, install, Test, DumpClusterLogs, DumpClusterLogs"},
		{"--up --upgrade=v1.35.0 -- true", "ExtractUpgrades, Up, install, Test, Upgrade, Test after upgrade, DumpClusterLogs"},
		{"", ""}, // from here on a cluster is kept
		{"--test", "IsUp, CompareSetUp, install, " + tests},
		{"--down", "DumpClusterLogs, cleanup of install, TearDown"},
		{"reset", "cleanup of install Previous, TearDown Previous, Up, install"},
		{"upgrade v1.35.0", "ExtractUpgrades, IsUp, Upgrade"},
	} {
		if row[0] == "" {
			r.play(move{run: "--up", calls: "up install-step"})
			continue
		}
		flags, command, _ := strings.Cut(row[0], " -- ")
		if command != "" {
			command = " -- " + command
		}
		code, output := r.run(flags + " --dry-run --output=json" + command)
		var plan struct{ Steps []struct{ Name string } }
		err := json.Unmarshal([]byte(output), &plan)
		var names []string
		for _, step := range plan.Steps {
			names = append(names, step.Name)
		}
		if got := strings.Join(names, ", "); code != 0 || err != nil || got != row[1] {
			t.Errorf("%s plans %s\nwant %s\n%.300s", row[0], got, row[1], output)
		}
	}
	if calls := r.calls(); len(calls) > 0 {
		t.Errorf("a dry run made the calls %q", calls)
	}
}

func TestStepsRunInOrder(t *testing.T) {
	const whole = "up install-step first-job between second undo-between uninstall-step down"
	play(t, map[string]scenario{
		"a failed test stops no step": {stepsFile, []move{{run: "FIRST=false --up --test --down", calls: whole,
			exit: 1, says: "1 passed"}}},
		"a failed run step is the user's, and stops the rest": {stepsFile, []move{{
			run: "BETWEEN=false --up --test --down", calls: "up install-step first-job between undo-between uninstall-step down",
			exit: 1, says: "1 not run",
		}}},
		"the set-up runs once, later steps each time, and cleanups at the end": {stepsFile, []move{
			{run: "--up", calls: "up install-step"},
			{run: "--test", calls: "first-job between second", says: "kept install"},
			{run: "--focus=second", calls: "undo-between between second"},
			{edit: "rm kubetest.yaml", run: "reset", calls: "undo-between uninstall-step down up install-step"},
			{run: "--down", calls: "uninstall-step down"},
		}},
		"fresh gives every test step and repeat a new cluster that is set up alike": {stepsFile, []move{
			{run: "--up --down --fresh", calls: "up install-step first-job between undo-between uninstall-step down " +
				"up install-step between second undo-between uninstall-step down"},
			{run: "--up", calls: "up install-step"},
			{run: "--fresh --repeat=2 -- note test",
				calls: "uninstall-step down up install-step test uninstall-step down up install-step test"},
		}},
		"a step's timeout ends only that step": {"steps: [{test: [sleep, 600], timeout: 10ms}, {test: [note, next]}]", []move{
			{run: "--up --test --down --grace-period=0", calls: "up next down", exit: 124, says: "its timeout (10ms)"},
		}},
		"an upgrade to the running version is refused": {"extract: v1.33.4", []move{
			{run: "--up --down --upgrade=v1.33.4 -- note test", exit: 2, says: "runs v1.33.4 already"},
			{edit: "rm kubetest.yaml", run: "--up --extract=v1.33.4", calls: "up"},
			{run: "upgrade v1.34.3 --control-plane-only", calls: "upgrade"},
			{run: "upgrade v1.34.3 --control-plane-only", exit: 2, says: "already"},
			{run: "upgrade v1.34.3", calls: "upgrade"},
			{run: "upgrade v1.34.3", exit: 2, says: "already"},
		}},
	})
}

func TestTheTeardownPolicy(t *testing.T) {
	const test = " -- act $TEST"
	for _, row := range []struct {
		line, calls string
		exit        int
		left        cluster.State
	}{
		{"--up", "up", 0, cluster.Kept},
		{"--up" + test, "up logs", 0, cluster.Kept},
		{"--up --down" + test, "up logs down", 0, ""},
		{"TEST=false --up" + test, "up logs", 1, cluster.Kept},
		{"TEST=false --up --down" + test, "up logs down", 1, ""},
		{"--up --down --keep-on-failure" + test, "up logs down", 0, ""},
		{"TEST=false --up --down --keep-on-failure" + test, "up logs", 1, cluster.Kept},
		{"FAIL=up --up" + test, "up logs down", 3, ""},
		{"FAIL=up --up --keep-on-failure", "up logs", 3, cluster.Broken},
		{"FAIL=logs --up --down" + test, "up logs down", 3, ""},
		{"FAIL=logs TEST=false --up --down" + test, "up logs down", 1, ""},
		{"FAIL=down TEST=false --up --down" + test, "up logs down down down", 4, cluster.Leaked},
		{"FAIL=up,logs,down --up", "up logs down down down", 4, cluster.Leaked},
	} {
		t.Run(row.line, func(t *testing.T) {
			r := newRig(t, "")
			code, output := r.run(row.line)
			_, listed := r.run("clusters --output=json")
			left := regexp.MustCompile(`"state": *"([a-z-]+)"|$`).FindStringSubmatch(listed)[1]
			if calls := strings.Join(r.calls(), " "); code != row.exit || calls != row.calls || left != string(row.left) {
				t.Errorf("got exit %d, the calls %q and a cluster that is %q; want %+v\n%s", code, calls, left, row, output)
			}
			for _, verb := range regexp.MustCompile(`FAIL=(\S+)|$`).FindStringSubmatch(row.line)[1:] {
				for failed := range strings.FieldsFuncSeq(verb, func(r rune) bool { return r == ',' }) {
					if !strings.Contains(output, "broken "+failed) {
						t.Errorf("the failure of %s is not shown:\n%s", failed, output)
					}
				}
			}
		})
	}
}

func TestACleanupThatCannotStartStaysInTheLedger(t *testing.T) {
	const file = "steps: [{run: [note, make], cleanup: [OUTSIDE/unmake]}]"
	const mend = `printf '#!/bin/sh\nnote unmake\n$EXIT' >$OUT/unmake; chmod +x $OUT/unmake`
	play(t, map[string]scenario{
		"until a sweep": {file, []move{
			{run: "--up --down", calls: "up make down", exit: 4, says: "stays in the ledger"},
			{run: "sweep", exit: 4},
			{edit: mend, run: "sweep", calls: "unmake"},
			{run: "--down", says: "nothing to remove"},
		}},
		"until a later down": {file, []move{
			{run: "--up", calls: "up make"},
			{run: "reset", calls: "down down", exit: 4},
			{edit: mend, run: "--down", calls: "unmake"},
		}},
		"and its step is not repeated before it": {file, []move{
			{run: "--up", calls: "up make"},
			{edit: "touch new", run: "-- note test", exit: 4},
			{edit: mend, run: "-- note test", calls: "unmake make test"},
		}},
		"and one that cannot be read is named": {file, []move{
			{run: "--up", calls: "up make"},
			{edit: "for layer in $KUBETEST_HOME/clusters/*/layers/*; do : >$layer; done", run: "-- note test", exit: 3, says: "is damaged"},
			{run: "--down", calls: "down", exit: 4, says: "may not have run"},
		}},
		"but one that fails runs once": {file, []move{
			{edit: mend, run: "EXIT=false --up --down", calls: "up make unmake down", exit: 1},
			{run: "--down", says: "nothing to remove"},
		}},
	})
}

func TestSetUpThatNeedsAClusterIsLeftOutWhereThereIsNone(t *testing.T) {
	r := newRig(t, `steps:
  - {name: generate, run: [note, generate]}
  - {name: install, run: [OUTSIDE/call, install], cleanup: [OUTSIDE/call, uninstall]}
  - test: [act, '! grep server: "$KUBECONFIG" && note test']`)
	r.write(r.outside+"/call", `#!/usr/bin/env bash
port=$(sed -n 's/.*127.0.0.1:\([0-9]*\).*/\1/p' "$KUBECONFIG")
exec 3<>"/dev/tcp/127.0.0.1/${port:?}" && sleep 600; note "$1"`)
	r.play(move{run: "--deployment=per-run --test --grace-period=0", calls: "up generate test down",
		says: "install is left out, since it needs a cluster"})
}
