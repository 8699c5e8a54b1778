package selection

import (
	"strings"
	"testing"

	"github.com/kubetest/kubetest/testutil/fakesuite"
)

const ownWaySource = `package m

import (
	"flag"
	"os"
	"testing"
)

var kubeconfig = flag.String("kubeconfig", "", "")

func TestCluster(t *testing.T) {
	ours, err := os.Stat(os.Getenv("KUBECONFIG"))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{*kubeconfig, os.Getenv("CONFIG"), os.Getenv("HOME") + "/.kube/config"} {
		if info, err := os.Stat(path); err != nil || !os.SameFile(info, ours) {
			t.Errorf("%s is not the cluster's: %v", path, err)
		}
	}
}
`

func TestTestsGetTheClusterTheirOwnWay(t *testing.T) {
	tr := newTrial(t)
	tr.Write("go.mod", "module example.com/m\n")
	tr.Write("m_test.go", "//go:build own\n\n"+ownWaySource)
	tr.Write("kubetest.yaml", `
env: {WORD: hello}
steps:
  - run: [sh, -c, 'test ~/.kube/config -ef $(KUBECONFIG)']
    cleanup: [sh, -c, 'test ~/.kube/config -ef $(KUBECONFIG)']
    home: private
  - suite: .
    args: [-kubeconfig=$(KUBECONFIG)]
    home: private
    # With this XDG_CACHE_HOME, go would have no cache to compile with.
    env: {CONFIG: $(KUBECONFIG), XDG_CACHE_HOME: relative, GOFLAGS: -trimpath -tags=own}
  - test: [sh, -c, 'echo $(WORD) $$(echo a) $(echo b) $ARTIFACTS >said']
  - name: literal
    test: [test, $KUBECONFIG, '=', $KUBECONFIG]
`)
	tr.Run("--deployment=stub", "--up", "--test", "--down", "--dump=out").Expect(0, "3 passed", `literal: no shell reads`,
		`write "$(KUBECONFIG)"`)
	if got, want := tr.Read("said"), "hello a b "+tr.Path("out")+"\n"; got != want {
		t.Errorf("the command said %q, want %q", got, want)
	}
	tr.AssertClean()
}

func TestAStepHasItsOwnProcessesAndTimeForEachTest(t *testing.T) {
	tr := newTrial(t, fakesuite.Node{Text: "hangs", Do: fakesuite.Hang})
	suite := strings.TrimPrefix(tr.Suite(), "--suite=")
	tr.Write("kubetest.yaml", "steps: [{name: specs, parallel: 1, test-timeout: 100ms, suite: '"+suite+"'}]")
	tr.Run("--deployment=stub", "--up", "--test", "--down", "--ginkgo-parallel=2", "--dump=out").Expect(1, "timed out after 100ms")
	if log := tr.Read("out/logs/specs.log"); !strings.Contains(log, "Will run 1 of 1") || strings.Contains(log, "in parallel") {
		t.Errorf("the step's log is:\n%s", log)
	}
}
