package lifecycle

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// expectRows checks the cases of junit_runner.xml. A failed one has a "!" after its name.
func (w world) expectRows(want string) {
	w.t.Helper()
	var rows []string
	for _, c := range w.junit("_artifacts/junit_runner.xml") {
		if c.Failure != nil {
			c.Name += "!"
		}
		rows = append(rows, c.Name)
	}
	slices.Sort(rows)
	text := w.Read("_artifacts/junit_runner.xml")
	if strings.Join(rows, " ") != want || strings.Count(text, `name="kubetest2"`) < len(rows)+1 {
		w.t.Errorf("want the rows %s of the suite kubetest2 in:\n%s", want, text)
	}
}

func (w world) expectMetadata(want map[string]string) {
	w.t.Helper()
	var got map[string]string
	err := json.Unmarshal([]byte(w.Read("_artifacts/metadata.json")), &got)
	for key, value := range want {
		if found, ok := got[key]; !ok || found != value && value != "*" {
			w.t.Errorf("metadata.json lacks %s=%s: %v, %v", key, value, got, err)
		}
	}
}

func TestAWholeJobOfKubetest2(t *testing.T) {
	w := newKubetest2World(t)
	link := filepath.Join(w.Bin, "kubetest2")
	if err := os.Symlink(w.Binary, link); err != nil {
		t.Fatal(err)
	}
	w.Binary = link
	w.Run("standin", "--build", "--up", ";", "--down", "-v", "2", "--run-id", "7", "--test", "exec",
		"--pre-test-cmd=act,note pre", "--post-test-cmd=act,note post",
		"--", "act", "note id=$KUBETEST2_RUN_ID;", `test \$KUBETEST2_RUN_DIR = \$PWD/_rundir/7 && note dir;`, "false").Expect(1)
	w.expectCalls("build up up-end pre id=7 dir post down down-end")
	w.expectRows("Build Down PostTestCmd PreTestCmd Test! Up")
	w.expectMetadata(map[string]string{"kubetest-version": "*", "deployer-version": "standin", "tester-version": "*", "job-version": ""})
	if w.Read("_artifacts/node.log") == "" {
		t.Error("the deployer's log is not where it put it")
	}
	w.assertNothingLeft()
}

func TestSeparatePhasesOfKubetest2(t *testing.T) {
	w := newKubetest2World(t)
	// Like kubetest2's testers, it fails if its keys are there.
	w.Write(filepath.Join(w.Bin, "kubetest2-tester-own"), prelude+`note "$1"; cd "$ARTIFACTS"
! grep -e tester-version -e job-version metadata.json && echo '{"tester-version": "own", "job-version": "v0"}' >metadata.json`)
	w.Run("kubetest2", "standin", "--up", "--cluster-name=a", "--size=2").Expect(0)
	for range 2 {
		w.Run("kubetest2", "standin", "--cluster-name", "a", "--test=own", "--", "$HOME").Expect(0)
	}
	w.expectMetadata(map[string]string{"deployer-version": "standin", "tester-version": "own", "job-version": "v0"})
	w.Run("kubetest2", "standin", "--down", "--cluster-name=a").Expect(0)
	w.expectCalls("up up-end $HOME $HOME down down-end")
	w.assertNothingLeft()

	w.Write("cloud/theirs", "")
	w.Run("kubetest2", "standin", "--test=exec", "--cluster-name=theirs", "--", "test", "-e", "$STANDIN_CLUSTER").Expect(0)
	w.expectRows("Test")
	w.Run("kubetest2", "standin", "--down", "--cluster-name=theirs").Expect(0)
	w.expectRows("Down")
	w.assertNothingLeft()
}

func TestAFailedBuildOfKubetest2(t *testing.T) {
	w := newKubetest2World(t, "ON_BUILD=false")
	w.Run("kubetest2", "standin", "--build", "--up", "--down").Expect(3)
	w.expectRows("Build! Down Up!")
	w.Run("kubetest2", "standin", "--build").Expect(3)
	w.expectRows("Build!")
	w.expectCalls("build build")
	w.assertNothingLeft()
}

func TestATesterOfKubetest2FailsIfItsKeysAreTaken(t *testing.T) {
	w := newKubetest2World(t)
	w.Write("take", `#!/bin/sh
echo '{"job-version": "mine"}' >"$ARTIFACTS/metadata.json"`)
	w.Run("kubetest2", "noop", "--pre-test-cmd=./take", "--test=exec", "--", "stub-test").Expect(2, "job-version")
	w.expectCalls("")
}

func TestTheGinkgoTesterOfKubetest2(t *testing.T) {
	w := newKubetest2World(t)
	suite := strings.TrimPrefix(suiteFlag(t), "--suite=")
	w.setenv("KUBETEST_SOURCES=release", "KUBETEST_RELEASE_URL="+upstreamMirror(t, suite), "KUBETEST_CACHE="+w.Path("cache"))
	w.Run("kubetest2", "noop", "--test=ginkgo", "--", "--test-package-version=v1.33.4", "--focus-regex=passes",
		"--test-args=--ginkgo.skip='passes again'").Expect(0, "1 passed")
	w.expectRows("Test")
	w.expectMetadata(map[string]string{"tester-version": "v1.33.4", "job-version": "v1.33.4"})

	w.Write("built", `#!/bin/sh
for arg; do shift; case $arg in *ginkgo.*|-h|--help|-test.*) set -- "$@" "$arg" ;; esac; done
exec `+suite+` "$@"`)
	w.setenv(`ON_BUILD=for name in e2e.test ginkgo kubectl; do cp built _rundir/7/$name; done`)
	w.Run("kubetest2", "standin", "--build", "--up", "--down", "--run-id=7", "--test=ginkgo", "--",
		"--use-built-binaries", "true", "--focus-regex=passes").Expect(0, "2 passed")
	w.expectRows("Build Down Test Up")
	w.assertNothingLeft()
}
