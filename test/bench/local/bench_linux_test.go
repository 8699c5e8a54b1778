//go:build bench

package local

import (
	"fmt"
	"testing"
	"time"

	"github.com/kubetest/kubetest/testutil/benchtest"
)

type measurement func(t *testing.T, up contender, flags []string) float64

// compare holds kubetest to a target beside kwokctl, which gets peerFlags.
func compare(t *testing.T, row benchtest.Row, rounds int, peerFlags []string, measure measurement) {
	row.Peer = "kwokctl"
	benchtest.Compare(t, row, rounds,
		func(t *testing.T) float64 { return measure(t, kubetest, nil) },
		func(t *testing.T) float64 { return measure(t, kwokctl, peerFlags) })
}

func TestFirstPod(t *testing.T) {
	isolated(t, func(t *testing.T, dir tools) {
		row := benchtest.Row{Work: "seconds from the command to a Ready pod", AtMost: 0.7}
		compare(t, row, 7, nil, func(t *testing.T, up contender, flags []string) float64 {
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
		row := benchtest.Row{Work: "seconds from the command to 1,000 Ready nodes", AtMost: 0.7}
		compare(t, row, 3, nil, func(t *testing.T, up contender, flags []string) float64 {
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
		row := benchtest.Row{Work: "pods Ready a second, 5,000 on 1,000 nodes", AtLeast: 1.5}
		compare(t, row, 3, []string{"--disable-qps-limits"}, func(t *testing.T, up contender, flags []string) float64 {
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

func TestGrowth(t *testing.T) {
	isolated(t, func(t *testing.T, dir tools) {
		row := benchtest.Row{Work: "CPU-seconds until six pods a node are Ready, on 2,500 nodes", Peer: "250 nodes", AtMost: 15}
		benchtest.Compare(t, row, 1,
			func(t *testing.T) float64 { return fill(t, dir, 2500) },
			func(t *testing.T) float64 { return fill(t, dir, 250) })
	})
}

// fill runs etcd apart, so that the program "kubetest" is the hollow nodes and the endpoint alone.
func fill(t *testing.T, dir tools, count int) (cpuSeconds float64) {
	began, before := time.Now(), profile{}
	kubeconfig, box := kubetest(t, dir, count, "--option=etcd-binary="+dir.path("etcd"))
	c := connect(t, kubeconfig)
	nodes := c.awaitNodes(count)
	lap := func(what string) float64 {
		now := profileOf(box)
		spent := now.since(before)
		ready, flaps := nodes.count()
		fmt.Printf("RESULT %d nodes, %s: %.1f s, %v; %d are Ready, after %d lapses so far; load %s\n",
			count, what, time.Since(began).Seconds(), spent, ready, flaps, load())
		began, before = time.Now(), now
		return spent.cpuSeconds()
	}
	lap("up")
	c.runPods(6 * count)
	cpuSeconds = lap(fmt.Sprintf("%d pods Ready", 6*count))
	time.Sleep(time.Minute)
	lap("at rest")
	return cpuSeconds
}
