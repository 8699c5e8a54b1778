// Package lifecycle drives the real binary with real signals, against a shell plugin.
package lifecycle

import (
	"encoding/json"
	"encoding/xml"
	"flag"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func TestMain(m *testing.M) {
	// Children inherit an ignored SIGHUP, as under nohup, but not a handled one.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	// These tests mostly wait, so more of them than there are cores can run at once.
	_ = flag.Set("test.parallel", "6")
	os.Exit(m.Run())
}

// Each verb notes its start, runs the snippet in ON_VERB, and notes its end.
// A cluster is a file in $CLOUD.
const (
	prelude = `#!/bin/sh
note() { echo "$1" >>"$CALLS"; }
hang() { note hanging; while :; do sleep 1 & wait; done; }
await() { until [ -e "$1" ]; do sleep 0.02; done; }
`
	stubPlugin = prelude + `
case $1 in
describe) eval "$ON_DESCRIBE"; echo '{"protocol": 1, "verbs": ["up", "down", "logs"], "kubeconfig": '"${HAS_API:-false}"'}' ;;
up) note up; : >"$CLOUD/$KUBETEST_CLUSTER"; eval "$ON_UP"; note up-end ;;
logs) note logs; cp "$CLOUD/$KUBETEST_CLUSTER" "$KUBETEST_LOG_DIR/node.log"; eval "$ON_LOGS"; note logs-end ;;
down) note down; eval "$ON_DOWN"; rm -f "$CLOUD/$KUBETEST_CLUSTER"; note down-end ;;
esac
`
	stubTest = prelude + `note test; eval "$ON_TEST"; note test-end
`
	// offspring starts a process that ignores signals, and one that leaves the session and clears its environment.
	offspring = `(trap '' INT TERM HUP; exec sleep 600) & echo $! >>pids
setsid env -i sh -c 'echo $$ >>pids; : >escaped; exec sleep 600' & await escaped
`
)

// ample is a budget that a test lets run out, but only after something has
// happened within it. It leaves room for a starved machine.
const ample = "20s"

// fullRun returns the arguments of a whole run on the stub.
func fullRun(more ...string) []string {
	return append([]string{"--deployment=stub", "--up", "--down", "--test-cmd=stub-test"}, more...)
}

func slim(t *testing.T) string {
	if raceDetector {
		return clitest.Build(t, "./test/lifecycle/testdata/slim", "kubetest-slim-race", "-race")
	}
	return clitest.Build(t, "./test/lifecycle/testdata/slim", "kubetest-slim")
}

// suiteFlag returns the flag that runs the fixture suite.
func suiteFlag(t *testing.T) string {
	return "--suite=" + clitest.BuildSuite(t, "./test/lifecycle/testdata/suite", "lifecycle.test")
}

type world struct {
	*clitest.Sandbox
	t *testing.T
	// notes is the file in which the stubs note their calls.
	notes string
}

// newWorld makes the test parallel and gives it a sandbox with the stub plugin.
func newWorld(t *testing.T, env ...string) world {
	t.Helper()
	if raceDetector {
		return newWorldFor(t, slim(t), env...)
	}
	return newWorldFor(t, clitest.Binary(t), env...)
}

func newWorldFor(t *testing.T, binary string, env ...string) world {
	t.Helper()
	t.Parallel()
	races := t.TempDir()
	t.Cleanup(func() {
		reports, _ := filepath.Glob(races + "/*")
		for _, report := range reports {
			text, _ := os.ReadFile(report)
			t.Errorf("%s", text)
		}
	})
	w := world{Sandbox: clitest.NewFor(t, binary), t: t}
	w.notes = w.Path("calls")
	if err := os.Mkdir(w.Path("cloud"), 0o755); err != nil {
		t.Fatal(err)
	}
	w.Write(filepath.Join(w.Bin, "kubetest-deployer-stub"), stubPlugin)
	w.Write(filepath.Join(w.Bin, "stub-test"), stubTest)
	w.Write(filepath.Join(w.Bin, "act"), prelude+`eval "$*"`)
	w.Env = append(w.Env, "CALLS="+w.notes, "CLOUD="+w.Path("cloud"), "GORACE=atexit_sleep_ms=0 log_path="+races+"/race")
	w.setenv(env...)
	t.Cleanup(func() { w.setenv("ON_LOGS=", "ON_DOWN=") }) // so that the sandbox can clean up
	return w
}

func (w world) setenv(env ...string) { w.Env = append(w.Env, env...) }

func (w world) calls() []string { return strings.Fields(w.Read(w.notes)) }

func (w world) count(call string) int {
	return len(slices.DeleteFunc(w.calls(), func(c string) bool { return c != call }))
}

func (w world) awaitCall(p *clitest.Process, call string) {
	w.t.Helper()
	p.Await("the call "+call, func() bool { return w.count(call) > 0 })
}

func (w world) expectCalls(want string) {
	w.t.Helper()
	if got := strings.Join(w.calls(), " "); got != want {
		w.t.Errorf("calls: %s\n want: %s", got, want)
	}
}

// cloud returns the clusters that exist.
func (w world) cloud() []string {
	entries, err := os.ReadDir(w.Path("cloud"))
	if err != nil {
		w.t.Fatal(err)
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func (w world) awaitGuardian() {
	w.t.Helper()
	clitest.Eventually(w.t, "the guardian to end", func() bool { return len(w.Processes()) == 0 })
}

func (w world) assertNothingLeft() {
	w.t.Helper()
	w.AssertClean()
	if clusters := w.cloud(); len(clusters) > 0 {
		w.t.Errorf("clusters were left behind: %v", clusters)
	}
	for pid := range strings.FieldsSeq(w.Read("pids")) {
		if stat := w.Read("/proc/" + pid + "/stat"); strings.Contains(stat, "(sleep) ") && !strings.Contains(stat, ") Z ") {
			w.t.Errorf("a descendant survived: %s", stat)
		}
	}
}

type junitCase struct {
	Name    string  `xml:"name,attr"`
	Failure *string `xml:"failure"`
}

// junit parses a report, checks its root and its totals, and returns its cases.
func (w world) junit(path string) []junitCase {
	w.t.Helper()
	var root struct {
		XMLName xml.Name `xml:"testsuites"`
		Suites  []struct {
			Tests    int         `xml:"tests,attr"`
			Failures int         `xml:"failures,attr"`
			Cases    []junitCase `xml:"testcase"`
		} `xml:"testsuite"`
	}
	if err := xml.Unmarshal([]byte(w.Read(path)), &root); err != nil || len(root.Suites) != 1 {
		w.t.Fatalf("%s has %d suites: %v", path, len(root.Suites), err)
	}
	suite := root.Suites[0]
	if suite.Tests != len(suite.Cases) || suite.Failures != len(failures(suite.Cases)) {
		w.t.Errorf("%s counts %d tests and %d failures, but holds %+v", path, suite.Tests, suite.Failures, suite.Cases)
	}
	return suite.Cases
}

func failures(cases []junitCase) []string {
	var names []string
	for _, c := range cases {
		if c.Failure != nil {
			names = append(names, c.Name)
		}
	}
	return names
}

// expectReports checks that the reports are whole and agree on the exit code.
func (w world) expectReports(code int) events.Result {
	w.t.Helper()
	result := w.Result("_artifacts")
	if result.ExitCode != code || !result.Finished {
		w.t.Errorf("result.json has exit code %d (finished: %t), want %d: %+v %+v",
			result.ExitCode, result.Finished, code, result.Problems, result.Steps)
	}
	if failed := failures(w.junit("_artifacts/junit_runner.xml")); len(failed) > 0 != (code != 0) {
		w.t.Errorf("junit_runner.xml has the failures %v for exit code %d", failed, code)
	}
	if !json.Valid([]byte(w.Read("_artifacts/metadata.json"))) {
		w.t.Error("metadata.json is not JSON")
	}
	return result
}

func stepStatus(result events.Result, name string) events.Status {
	for _, step := range result.Steps {
		if step.Name == name {
			return step.Status
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
