package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestEveryFailureOfARunIsReported(t *testing.T) {
	t.Parallel()
	for _, bits := range []int{0b0000, 0b1101, 0b1110} { // package lifecycle has the table of the teardown policy
		up, test, dump, down := bits&1 != 0, bits&2 != 0, bits&4 != 0, bits&8 != 0
		t.Run(fmt.Sprintf("failing up=%t test=%t dump=%t down=%t", up, test, dump, down), func(t *testing.T) {
			w := newWorld(t)
			var want []string
			code := 0
			fail := func(fails bool, variable, step string, itsCode int) {
				if fails {
					w.setenv(variable + "=echo broken " + step + "; exit 7")
					want = append(want, step)
					if code == 0 || itsCode == 4 {
						code = itsCode
					}
				}
			}
			fail(up, "ON_UP", "Up", 3)
			fail(test && !up, "ON_TEST", "Test", 1)
			fail(dump, "ON_LOGS", "DumpClusterLogs", 3)
			fail(down, "ON_DOWN", "TearDown", 4)

			outcome := w.Run(fullRun()...).Expect(code)
			for _, step := range want {
				outcome.Expect(code, "broken "+step)
			}
			w.expectReports(code)
			if got := failures(w.junit("_artifacts/junit_runner.xml")); !slices.Equal(got, want) {
				t.Errorf("failed steps: %v, want %v", got, want)
			}
			if tested := w.count("test") > 0; tested == up {
				t.Errorf("calls: %v", w.calls())
			}
		})
	}
}

func TestLogsAreCollectedAfterTheTests(t *testing.T) {
	w := newWorld(t, `ON_TEST=echo marker >>"$CLOUD/$KUBETEST_CLUSTER"`)
	w.Run(fullRun()...).Expect(0)
	if log := w.Read("_artifacts/logs/cluster/node.log"); log != "marker\n" {
		t.Errorf("the node's log is %q", log)
	}
}

func TestAnyBytesLeaveTheReportsReadable(t *testing.T) {
	w := newWorld(t, `ON_TEST=printf 'nul\0 \033[31mred\033[0m \377\376 ]]> <b>&amp; \342\202'; exit 1`)
	w.Run(fullRun()...).Expect(1)
	w.expectReports(1)
	for _, c := range w.junit("_artifacts/junit_runner.xml") {
		if c.Name == "Test" && (c.Failure == nil || !strings.Contains(*c.Failure, "]]> <b>&amp;")) {
			t.Errorf("the failure lost its text: %v", c.Failure)
		}
	}
}

func TestACommandsOwnReportCanOverruleItsExitStatus(t *testing.T) {
	t.Parallel()
	for complaint, report := range map[string]string{
		"1 failed test": `<testsuite><testcase name="a"><failure>no</failure></testcase></testsuite>`,
		"junit_own.xml": `<testsuite><testcase name="a">`,
	} {
		t.Run(complaint, func(t *testing.T) {
			w := newWorld(t, `ON_TEST=echo '`+report+`' >"$ARTIFACTS/junit_own.xml"`)
			w.Run(fullRun()...).Expect(1, complaint)
			w.setenv("ON_TEST=")
			w.Run(fullRun()...).Expect(0) // that report belongs to the earlier run
		})
	}
}

func TestSecretsStayOutOfTheRunDirectory(t *testing.T) {
	const secret = "s3cr3t-0f-th3-cl0ud"
	w := newWorld(t, "API_TOKEN="+secret, `ON_TEST=echo "saw $API_TOKEN" | tee "$CLOUD/$KUBETEST_CLUSTER" "$ARTIFACTS/own.txt"; exit 1`)
	outcome := w.Run(fullRun("-v")...).Expect(1)
	texts := []string{outcome.Stderr}
	for _, name := range []string{
		"logs/Test.log", "logs/cluster/node.log", "own.txt", "events.jsonl", "result.json", "junit_runner.xml", "report.html",
	} {
		texts = append(texts, w.Read("_artifacts/"+name))
	}
	for _, text := range texts {
		if strings.Contains(text, secret) || !strings.Contains(text, "saw ") {
			t.Errorf("want the output without the secret, got %.300q", text)
		}
	}
}

func TestASavedOptionStaysSecretInLaterCommands(t *testing.T) {
	w := newWorld(t, `ON_DOWN=echo "saw $KUBETEST_OPTIONS"`)
	w.Run("--deployment=stub", "--up", "--option", "api-token=s3cr3t-0f-th3-cl0ud").Expect(0)
	w.Run("--down").Expect(0)
	if log := w.Read("_artifacts/logs/TearDown.log"); strings.Contains(log, "s3cr3t") || !strings.Contains(log, "api-token") {
		t.Errorf("the log is %q", log)
	}
}

func TestAFailingReportCountsWhereverTheCommandPutsIt(t *testing.T) {
	t.Parallel()
	for written, kept := range map[string]string{
		"out/junit.xml":    "out/junit.xml", // beside another program's events.jsonl
		"junit_runner.xml": "junit_runner_tester1.xml",
		"junit_specs.xml":  "junit_specs_tester1.xml",
	} {
		t.Run(written, func(t *testing.T) {
			w := newWorld(t, `ON_TEST=mkdir "$ARTIFACTS/out"; echo '{"kind": "Event"}' >"$ARTIFACTS/out/events.jsonl"
echo '<testsuite><testcase name="theirs"><failure/></testcase></testsuite>' >"$ARTIFACTS/`+written+`"`)
			w.Run(fullRun()...).Expect(1, "1 failed test: theirs")
			w.expectReports(1)
			if !strings.Contains(w.Read("_artifacts/"+kept), "theirs") {
				t.Errorf("the command's report is not in %s", kept)
			}
		})
	}
}
