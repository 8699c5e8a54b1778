package selection

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
	"github.com/kubetest/kubetest/testutil/fakesuite"
)

func TestAProjectsShardsAreMergedAndRerunExactly(t *testing.T) {
	tr := newTrial(t)
	tr.Env = append(tr.Env, "NOTES="+tr.Path("notes"),
		"GOFLAGS="+os.Getenv("GOFLAGS")+" -coverpkg=github.com/kubetest/kubetest/"+fakesuite.Project+"/lib")
	run := func(more ...string) clitest.Outcome {
		suite := "--suite=" + filepath.Join(clitest.Root(t), fakesuite.Project, "...")
		return tr.Run(append([]string{"--deployment=stub", "--up", "--down", suite, "--tags=e2e", "--cover",
			"--focus=Once|TestPass|Tagged|Widgets"}, more...)...)
	}
	run("--shard=1/2", "--dump=shards/1")
	run("--shard=2/2", "--dump=shards/2")
	tr.Run("report", "shards", "--dump=merged").Expect(1, "TestBadOnce/once")
	expectSame(t, statuses(tr, "merged"), "first: passed", "second: passed", "TestPass: passed", "TestPass: passed",
		"TestTagged: passed", "TestBadOnce/fine: passed", "TestBadOnce/once: failed")
	covered := 0
	for line := range strings.Lines(tr.Read("merged/coverage.out")) {
		if strings.Contains(line, "/lib/lib.go:") && !strings.HasSuffix(line, " 0\n") {
			covered++
		}
	}
	if covered != 3 {
		t.Errorf("%d of the library's functions are covered, want 3", covered)
	}
	run("--rerun-failed=shards", "--dump=again").Expect(0)
	expectSame(t, statuses(tr, "again"), "TestBadOnce/fine: passed", "TestBadOnce/once: passed")
}

func TestARerunOfAnOrderedContainerDoesNotPassAnUnfixedBug(t *testing.T) {
	tr := newTrial(t, fakesuite.Node{
		Text: "steps", Ordered: true, Children: append(named("a"), fakesuite.Node{Text: "b", Do: fakesuite.Fail}),
	})
	tr.Run(tr.Args("--dump=first")...).Expect(1)
	tr.Run(tr.Args("--rerun-failed=first")...).Expect(1)
	tr.Run(tr.Args(tr.Result("first").Specs[1].Rerun...)...).Expect(1)
	expectSame(t, tr.Begun(), "a", "b", "a", "b", "a", "b")
}

func TestEnvtestNeedsNoUpAndLeavesNothing(t *testing.T) {
	tr := newTrial(t)
	script := `cd "$KUBEBUILDER_ASSETS" && test -x etcd -a -x kube-apiserver -a -x kubectl && { sleep 600 & }`
	tr.Run("--deployment=envtest", "--extract="+clitest.DefaultVersion, "--", "sh", "-c", script).Expect(0, "stray")
	tr.AssertClean()
}
