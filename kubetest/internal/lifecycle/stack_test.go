package lifecycle_test

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

const twoSteps = `steps:
  - {name: db, run: [note, db], cleanup: [note, undo-db], inputs: [db]}
  - {name: app, run: [act, note app$MODE; $APP], cleanup: [note, undo-app]}
  - test: [note, test]
`

var (
	up        = move{run: "--up", calls: "up db app"}
	unchanged = move{run: "--test", calls: "test", says: "kept db, app"}
)

func TestAStepIsSkippedOnlyIfItsInputsAreTheSame(t *testing.T) {
	app := func(edit, says string) move {
		return move{edit: edit, run: "--test", calls: "undo-app app test", says: says}
	}
	same := func(edit string) move { return move{edit: edit, run: "--test", calls: "test"} }
	play(t, map[string]scenario{
		"any file of the project": {twoSteps, []move{
			up, unchanged,
			app("mkdir -p .hidden; echo 1 >.hidden/conf", "kept db; running app, since .hidden/conf changed"), unchanged,
			same("echo 1 >.hidden/conf; mkdir -p .git; touch .git/index"),
			app("chmod +x .hidden/conf", ".hidden/conf changed"),
			app("rm .hidden/conf", "changed or was removed"),
			{run: "--test --dump=reports/second", calls: "test"}, unchanged,
		}},
		"inputs narrow that, and a repeat takes the later steps with it": {twoSteps, []move{
			up,
			{edit: "echo 1 >db", run: "--test", calls: "undo-app undo-db db app test",
				says: "running db and the steps after it, since db changed"},
			{edit: "change 's/undo-app]/undo-app], inputs: []/'", run: "--test", calls: "undo-app app test", says: "the step changed"},
			same("echo 2 >other"),
			{run: "--config=none -- note test", calls: "test", says: "kept db, app"},
		}},
		"a named file outside": {"steps: [{run: [act, 'cat ../out/conf >>OUTSIDE/log; note run']}, {test: [note, test]}]", []move{
			{edit: "echo 1 >$OUT/conf", run: "--up", calls: "up run"},
			same("echo 2 >$OUT/unnamed"),
			{edit: "echo 2 >$OUT/conf", run: "--test", calls: "run test", says: "OUTSIDE/conf changed"},
			same(":"),
		}},
		"variables": {twoSteps, []move{
			{run: "--up --env=MODE=-made", calls: "up db app-made"}, unchanged,
			{run: "--test --env=MODE=-once", calls: "undo-app undo-db db app-once test", says: "its variables changed"},
			{run: "--test", calls: "undo-app undo-db db app-made test"},
			{edit: "echo 'env: {MODE: -file, B: 1}' >>kubetest.yaml", run: "--test", calls: "undo-app undo-db db app-made test"},
			{edit: "change /^env/d", run: "--test", calls: "undo-app undo-db db app-made test"},
		}},
		"the shell's variables, unless the step lists what it reads": {twoSteps, []move{
			{run: "MODE=-made --up", calls: "up db app-made"}, unchanged,
			{run: "MODE=-made SHLVL=7 GITHUB_OUTPUT=/step-2 ARTIFACTS=elsewhere --test", calls: "test"},
			{run: "MODE=-once --test", calls: "undo-app app-once test", says: "kept db; running app, since $MODE changed"},
			{run: "MODE=-once --test", calls: "test"},
			{run: "--test", calls: "undo-app app test", says: "$MODE changed"},
			{run: "NEW=1 --test", calls: "undo-app app test", says: "$NEW changed"},
		}},
		"a file that changes while the step runs": {twoSteps, []move{
			{run: "APP=false --up", calls: "up db app", exit: 1},
			{run: "--test", calls: "undo-app app test", says: "since it did not finish"},
			{edit: "change 's/$APP/echo 1 >conf/'", run: "--test", calls: "undo-app app test"},
			app("rm conf", "conf changed while it ran"),
			app(":", "conf changed while it ran"), unchanged,
		}},
		"steps that are added, moved or taken out": {twoSteps, []move{
			up,
			{edit: "change '2{h;d;};3G'", run: "--test", calls: "undo-app undo-db app db test", says: "the steps before it changed"},
			{edit: "change /name:.app/d", run: "--test", calls: "undo-db undo-app db test"},
			{edit: "change /name:.db/d", run: "--test", calls: "undo-db test"},
			{run: "--down", calls: "down"},
		}},
	})
}

func TestWhatCannotBeUndoneIsRefusedOrNamed(t *testing.T) {
	const bare = "steps:\n  - run: [act, note one]\n  - run: [act, note two; $TWO]\n  - test: [note, test]\n"
	made := move{run: "--up", calls: "up one two"}
	play(t, map[string]scenario{
		"a step without a cleanup that is gone, though another has its name": {bare, []move{
			made,
			{edit: "change /one/d", run: "--test", exit: 2,
				says: "no cleanup undoes it, so it may pass where a new one fails; replace it with: kubetest reset"},
			{run: "reset", calls: "down up two"},
			{run: "--test", calls: "test"},
		}},
		"or gone after a repeat that never came to it": {strings.Replace(bare, "note one", "note one; $ONE", 1), []move{
			made,
			{edit: "touch new", run: "ONE=false --test", calls: "one", exit: 1, says: "no cleanup undid the first. Give it a cleanup"},
			{edit: "change /two/d", run: "--test", exit: 2, says: "kubetest reset"},
		}},
		"but not one that has only been named": {bare, []move{
			made,
			{edit: "change 's/run: .act, note one./{name: first, &}/'", run: "--test", calls: "one two test"},
			{run: "--test", calls: "test"},
		}},
		"nor one that never started": {strings.Replace(bare, "act, note two", "no-such-program, note two", 1), []move{
			{run: "--up", calls: "up one", exit: 1},
			{edit: "change /two/d", run: "--test", calls: "one test"},
		}},
		"a step that is gone, and whose cleanup fails": {"steps:\n  - {run: [note, one], cleanup: [false]}\n  - test: [note, test]", []move{
			{run: "--up", calls: "up one"},
			{edit: "touch new", run: "--test", calls: "one test", says: "cleanup of run note one failed"},
			{edit: "change /one/d", run: "--test", exit: 2, says: "kubetest reset"},
		}},
		"an upgrade in the set-up": {"steps: [{run: [note, old]}, {upgrade: v1.34.3}, {test: [note, test]}]", []move{
			{run: "--up --extract=v1.33.4", calls: "up old upgrade"},
			{run: "--test", calls: "test"},
			{edit: "touch new", run: "--test", exit: 2, says: "cannot be undone and done again"},
			{run: "reset", calls: "down up old upgrade"},
		}},
	})
}

func TestAChangedClusterIsFollowedOrRefused(t *testing.T) {
	const steps = "steps: [{run: [note, run], inputs: []}, {test: [note, test]}]\n"
	made, kept := move{run: "--up", calls: "up run"}, move{run: "--test", calls: "test"}
	scenarios := map[string]scenario{
		"flags beat the file, as they did at first": {steps + "nodes: 2\noption: {size: big}", []move{
			{run: "--up --nodes=1 --option=size=huge --addons=a", calls: "up run"}, kept,
			{edit: "change /nodes/d; echo; echo '\naddons: [none]' >>kubetest.yaml", run: "--test", calls: "test"},
			{run: "--test --nodes=3", exit: 2, says: "has 1 node, and the job asks for 3 nodes; drop the flag"},
			{run: "reset", calls: "down up run"},
			{run: "--test --nodes=1 --option=size=huge", calls: "test"},
		}},
		"another add-on": {steps, []move{
			made,
			{edit: "echo 'addons: [a]' >>kubetest.yaml", run: "--test", calls: "run test", says: "add-ons or simulation changed"}, kept,
			{edit: "change /addons/d", run: "--test", exit: 2, says: "has the add-on a"},
		}},
		"other rules of simulation": {steps + "simulate: true", []move{
			made, kept,
			{edit: "change /simulate/d", run: "--test", calls: "run test"}, kept,
			{run: "--test --simulate", calls: "run test"},
			{run: "--test", calls: "run test"},
		}},
		"another deployment": {steps + "deployment: other", []move{
			made, {edit: "change /deployment/d", run: "--test", exit: 2, says: "was made by other, and the file now asks for fake"},
		}},
		"without the file, nothing has changed": {steps + "nodes: 2\naddons: [a]\nsimulate: true\noption: {size: big}", []move{
			made, {run: "--config=none -- note test", calls: "test"},
		}},
	}
	for _, row := range [][3]string{
		{"nodes: 2", "change s/2/1/", "has 2 nodes, and the job asks for 1 node"},
		{"nodes: 0", "change /nodes/d", "has no nodes"},
		{"addons: [a, b]", "change 's/a, b/b/'", "has the add-on a"},
		{"option: {size: big}", "change s/big/huge/", `size="big"`},
		{"option: {size: huge}", "change /size/d", `size="huge"`},
		{"option: {config: ../out/shape}", "echo 2 >$OUT/shape", "an earlier OUTSIDE/shape"},
		{"extract: v1.33.4", "change /extract/d", "runs Kubernetes v1.33.4"},
		{"extract: v1.32.3", "change s/32.3/33.4/", "runs Kubernetes v1.32.3"},
	} {
		scenarios[row[0]] = scenario{steps + row[0], []move{
			{edit: "echo 1 >$OUT/shape", run: "--up", calls: "up run"}, kept,
			{edit: row[1], run: "--test", exit: 2, says: row[2]},
			{run: "--test", exit: 2, says: "kubetest reset"},
			{run: "reset", calls: "down up run"}, kept,
		}}
	}
	play(t, scenarios)
}

func TestARepeatEndsTheStepsProcessesAndNoOthers(t *testing.T) {
	r := newRig(t, `steps:
  - {name: low, run: [act, 'sleep 600 & echo $! >$OUT/low'], inputs: []}
  - {name: high, run: [act, 'env -i sleep 600 & echo $! >>$OUT/high']}
  - test: [act, 'for pid in $(cat $OUT/low $OUT/high); do kill -0 $pid && note alive || note dead; done']`)
	r.play(move{run: "--up --test", calls: "up alive alive"}, move{edit: "touch new", run: "--test", calls: "alive dead alive"})
}

func TestCommandsShareAClusterOnlyWhileTheirSetUpIsTheSame(t *testing.T) {
	r := newRig(t, twoSteps)
	r.write(r.outside+"/hold", "#!/bin/sh\n: >$OUT/began; until [ -e $OUT/go ]; do sleep 0.02; done; note first-ends")
	r.play(up)
	var commands sync.WaitGroup
	start := func(line, says string) {
		commands.Go(func() {
			if code, output := r.run(line); code != 0 || !strings.Contains(output, says) {
				t.Errorf("%s: exit %d\n%s", line, code, output)
			}
		})
	}
	holds := func(path, text string) func() bool {
		return func() bool {
			data, err := os.ReadFile(path)
			return err == nil && strings.Contains(string(data), text)
		}
	}
	start("--dump=first -- "+r.outside+"/hold", "")
	clitest.Eventually(t, "the first test", holds(r.outside+"/began", ""))
	r.play(move{run: "--test --dump=second", calls: "test"})

	r.write("new", "")
	start("--test --dump=third", "waiting for another command")
	clitest.Eventually(t, "the third command to wait", holds("third/events.jsonl", "waiting for another command"))
	r.write(r.outside+"/go", "")
	commands.Wait()
	if calls := strings.Join(r.calls(), " "); !strings.HasPrefix(calls, "first-ends logs undo-app app test") {
		t.Errorf("the calls are %q", calls)
	}
}

func TestASuiteIsBuiltFromTheFilesThatARunStepLeft(t *testing.T) {
	r := newRig(t, "steps: [{run: [cp, next, m_test.go]}, {suite: .}]")
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	r.env = append(r.env, "GOCACHE="+strings.TrimSpace(string(cache)), "GOFLAGS="+os.Getenv("GOFLAGS"), "CGO_ENABLED=0", "GOPROXY=off")
	const head = "package m\nimport \"testing\"\n"
	r.write("go.mod", "module example.test/m\ngo 1.22\n")
	r.write("m_test.go", head+"func TestOld(t *testing.T) {}")
	r.write("next", head+`func TestNew(t *testing.T) { t.Fatal("generated") }`)
	r.play(move{run: "--up --test --down", calls: "up down", exit: 1, says: "generated"})
	if result, _ := os.ReadFile("_artifacts/result.json"); strings.Contains(string(result), "TestOld") {
		t.Errorf("the test from before the step is in the result:\n%s", result)
	}
	r.play(move{edit: "echo broken >>m_test.go", run: "--up --test --down", exit: 1, says: "m_test.go"})
}
