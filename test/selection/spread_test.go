package selection

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/testutil/fakesuite"
)

func TestShardsMergeOnlyWhenCompleteAndOfOnePlan(t *testing.T) {
	names := numbered(10, "spec %d")
	tr := newTrial(t, named(names...)...)
	for i := 1; i <= 3; i++ {
		tr.Run(tr.Args(fmt.Sprintf("--shard=%d/3", i), fmt.Sprint("--dump=shard", i))...).Expect(0)
	}
	expectSame(t, tr.Begun(), names...)
	tr.Run("report", "shard1", "shard2", "shard3", "--dump=all").Expect(0)
	if merged := tr.Result("all").Specs; len(merged) != len(names) {
		t.Errorf("the merged report has %d specs", len(merged))
	}

	tr.Run(tr.Args("--shard=3/3", "--skip=spec 0", "--dump=other")...).Expect(0)
	for _, dirs := range [][]string{{"shard1", "shard2"}, {"shard1", "shard2", "other"}} {
		if outcome := tr.Run(append([]string{"report", "--dump=bad"}, dirs...)...); outcome.Code == 0 {
			t.Errorf("%q passed as a whole run:\n%s", dirs, outcome.Stderr)
		}
	}
}

func TestClustersShareOneRunAndAllGoDown(t *testing.T) {
	names := numbered(12, "spec %d")
	tr := newTrial(t, named(names...)...)
	tr.Run(tr.Args("--clusters=3", "--ginkgo-parallel=2")...).Expect(0)
	expectSame(t, tr.Begun(), names...)
	used := map[string]bool{}
	for _, spec := range tr.Result("_artifacts").Specs {
		used[spec.Cluster] = true
	}
	if calls := tr.Read("calls"); len(used) < 2 || strings.Count(calls, "up ") != 3 || strings.Count(calls, "down ") != 3 {
		t.Errorf("specs ran on %v, after these calls:\n%s", used, calls)
	}
	tr.AssertClean()
}

func TestARetriedSpecIsFlakyAndARepeatedOneHasARate(t *testing.T) {
	tr := newTrial(t, fakesuite.Node{Text: "once", Do: fakesuite.FailOnce}, fakesuite.Node{Text: "second", Do: fakesuite.FailSecond})
	tr.Run(tr.Args("--focus=once", "--retries=1", "--dump=retried")...).Expect(0)
	expectSame(t, statuses(tr, "retried"), "once: flaky")

	tr.Run(tr.Args("--focus=second", "--repeat=4", "--dump=repeated")...).Expect(1)
	if spec := tr.Result("repeated").Specs[0]; spec.Runs != 4 || spec.Failures != 1 {
		t.Errorf("%d of %d runs failed, want 1 of 4", spec.Failures, spec.Runs)
	}
}

func TestAShardInWhichNothingRanDoesNotFailTheMerge(t *testing.T) {
	tr := newTrial(t, fakesuite.Node{Text: "runs", Line: 1}, fakesuite.Node{Text: "skips", Line: 2, Do: fakesuite.Skip})
	var codes []string
	for i := 1; i <= 3; i++ {
		codes = append(codes, fmt.Sprint(tr.Run(tr.Args(fmt.Sprintf("--shard=%d/3", i), fmt.Sprint("--dump=shards/", i))...).Code))
	}
	expectSame(t, codes, "0", "1", "1")
	tr.Run("report", "shards", "--dump=all").Expect(0)

	tr.Run(tr.Args("--shard=1/1", "--focus=skips", "--dump=idle")...).Expect(1)
	tr.Run("report", "idle", "--dump=none").Expect(1, "no test ran")
}

func TestARerunRefusesShardsThatDoNotAddUp(t *testing.T) {
	tr := newTrial(t, fakesuite.Node{Text: "a", Line: 1, Do: fakesuite.Fail}, fakesuite.Node{Text: "b", Line: 2, Do: fakesuite.Fail})
	tr.Run(tr.Args("--shard=1/2", "--dump=shards/1")...).Expect(1)
	tr.Run("report", "shards", "--dump=merged").Expect(1)
	for _, dir := range []string{"shards", "merged"} {
		tr.Run(tr.Args("--rerun-failed="+dir)...).Expect(2, "shard 2/2 is missing")
	}
}

func TestAListIsASpecsFile(t *testing.T) {
	tr := newTrial(t, named("two\nlines", "two", "#1 first")...)
	args := slices.DeleteFunc(tr.Args("--skip=two$"), func(arg string) bool {
		return !strings.HasPrefix(arg, "--suite") && !strings.HasPrefix(arg, "--skip")
	})
	file := tr.Write("specs.txt", tr.Run(append([]string{"list"}, args...)...).Expect(0).Stdout)
	tr.Run(tr.Args("--specs-file=" + file)...).Expect(0)
	expectSame(t, statuses(tr, "_artifacts"), "two\nlines: passed", "#1 first: passed")
}
