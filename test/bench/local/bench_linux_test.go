//go:build bench

package local

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/kubetest/kubetest/testutil/clitest"
)

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// compare lets the contenders take turns, so that a change in the machine's load meets both.
func compare(t *testing.T, what string, rounds int, peerFlags []string, measure func(*testing.T, contender, []string) float64) {
	if n, err := strconv.Atoi(os.Getenv("KUBETEST_BENCH_ROUNDS")); err == nil && n > 0 {
		rounds = n
	}
	var ours, theirs []float64
	for range rounds {
		t.Run("kubetest", func(t *testing.T) { ours = append(ours, measure(t, kubetest, nil)) })
		t.Run("kwokctl", func(t *testing.T) { theirs = append(theirs, measure(t, kwokctl, peerFlags)) })
		if t.Failed() {
			return
		}
	}
	fmt.Printf("RESULT %s: kubetest %.2f, kwokctl %.2f, ratio %.2f (medians of %.2f and %.2f; load %s)\n",
		what, median(ours), median(theirs), median(ours)/median(theirs), ours, theirs, load())
}

func TestFirstPod(t *testing.T) {
	isolated(t, func(t *testing.T, dir tools) {
		compare(t, "seconds from the command to a Ready pod", 7, nil, func(t *testing.T, up contender, flags []string) float64 {
			began := time.Now()
			kubeconfig, box := up(t, dir, 3, flags...)
			connect(t, kubeconfig).runOnePod()
			took := time.Since(began)
			t.Log(profileOf(box))
			return took.Seconds()
		})
	})
}

func TestThousandNodes(t *testing.T) {
	isolated(t, func(t *testing.T, dir tools) {
		compare(t, "seconds from the command to 1,000 Ready nodes", 3, nil, func(t *testing.T, up contender, flags []string) float64 {
			began := time.Now()
			kubeconfig, box := up(t, dir, 1000, flags...)
			connect(t, kubeconfig).awaitNodes(1000)
			took := time.Since(began)
			t.Log(profileOf(box))
			return took.Seconds()
		})
	})
}

func TestFiveThousandPods(t *testing.T) {
	isolated(t, func(t *testing.T, dir tools) {
		compare(t, "pods Ready a second, 5,000 on 1,000 nodes", 3, []string{"--disable-qps-limits"}, func(t *testing.T, up contender, flags []string) float64 {
			kubeconfig, box := up(t, dir, 1000, flags...)
			c := connect(t, kubeconfig)
			c.awaitNodes(1000)
			c.runOnePod()
			began, before := time.Now(), profileOf(box)
			c.runPods(5000)
			took := time.Since(began)
			t.Log(profileOf(box).since(before))
			return 5000 / took.Seconds()
		})
	})
}

func TestSmallSoak(t *testing.T) {
	isolated(t, func(t *testing.T, dir tools) { soak(t, dir, 500, time.Minute) })
}

func TestLargeSoak(t *testing.T) {
	isolated(t, func(t *testing.T, dir tools) { soak(t, dir, 5000, 10*time.Minute) })
}

// soak runs etcd apart, so that the program "kubetest" is the hollow nodes and the endpoint alone.
func soak(t *testing.T, dir tools, count int, period time.Duration) {
	began, before := time.Now(), profile{}
	kubeconfig, box := kubetest(t, dir, count, "--option=etcd-binary="+dir.path("etcd"))
	c := connect(t, kubeconfig)
	nodes := c.awaitNodes(count)
	lap := func(what string) {
		now := profileOf(box)
		ready, flaps := nodes.count()
		fmt.Printf("RESULT %d nodes, %s: %.1f s, %v; %d are Ready, after %d lapses so far; load %s\n",
			count, what, time.Since(began).Seconds(), now.since(before), ready, flaps, load())
		began, before = time.Now(), now
	}
	lap("up")
	c.runPods(6 * count)
	lap(fmt.Sprintf("%d pods Ready", 6*count))
	time.Sleep(period)
	lap("at rest")
}

func TestRunThatDoesNothing(t *testing.T) {
	box := clitest.New(t)
	box.Write(box.Bin+"/kubetest-deployer-noop", `#!/bin/sh
[ "$1" != describe ] || echo '{"protocol": 1, "verbs": ["up", "down"], "kubeconfig": false}'
`)
	var times []float64
	for range 21 {
		began := time.Now()
		box.Run("--deployment=noop", "--up", "--test-cmd=true", "--down").Expect(0)
		times = append(times, float64(time.Since(began).Milliseconds()))
	}
	fmt.Printf("RESULT milliseconds for an up, test and down that do nothing: %.0f (median of %d; load %s)\n", median(times), len(times), load())
}
