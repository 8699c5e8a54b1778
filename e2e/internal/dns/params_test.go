package dns

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/kubernetes-sigs/cluster-proportional-autoscaler/pkg/autoscaler/controller/plugin"
	"github.com/kubernetes-sigs/cluster-proportional-autoscaler/pkg/autoscaler/k8sclient"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func cluster(ready, cordoned int, cores string) []corev1.Node {
	node := corev1.Node{Status: corev1.NodeStatus{
		Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cores)},
		Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
	}}
	nodes := slices.Repeat([]corev1.Node{node}, ready)
	node.Spec.Unschedulable = true
	return append(nodes, slices.Repeat([]corev1.Node{node}, cordoned)...)
}

func TestWorkedCases(t *testing.T) {
	gce := params{
		"linear": `{"coresPerReplica":256,"nodesPerReplica":16,"preventSinglePointFailure":true,"includeUnschedulableNodes":true}`,
	}
	for _, c := range []struct {
		params params
		nodes  []corev1.Node
		want   int
	}{
		{gce, cluster(3, 0, "2"), 2},
		{gce, cluster(1, 0, "2"), 1},
		{gce, cluster(30, 3, "2"), 3},
		{params{"linear": `{"nodesPerReplica":1}`}, cluster(2, 3, "2"), 2},
		{params{"linear": `{"coresPerReplica":1}`}, cluster(3, 0, "940m"), 3},
		{params{"linear": `{"nodesPerReplica":1,"max":1,"preventSinglePointFailure":true}`}, cluster(5, 0, "2"), 2},
		{params{"ladder": `{"nodesToReplicas":[[1,1],[3,2],[10,5]]}`}, cluster(9, 0, "2"), 2},
		{params{"ladder": `{"nodesToReplicas":[[20,7],[10,5]]}`}, cluster(9, 0, "2"), 5},
	} {
		if got, err := c.params.replicas(c.nodes); got != c.want || err != nil {
			t.Errorf("%v on %d nodes: %d, %v; want %d", c.params, len(c.nodes), got, err, c.want)
		}
	}
	for _, bad := range []params{{}, {"linear": "{"}, {"linear": "{}", "ladder": "{}"}, {"square": "{}"}} {
		if _, err := bad.replicas(nil); err == nil {
			t.Errorf("%v was accepted", bad)
		}
	}
}

func TestRatioForGivesTheReplicasOnAnyCluster(t *testing.T) {
	for count := 1; count <= 5000; count++ {
		for replicas := 1; replicas <= 6; replicas++ {
			if got := (linear{}).term(count, ratioFor(count, replicas)); got != replicas {
				t.Fatalf("%d nodes: %d replicas, want %d", count, got, replicas)
			}
		}
	}
}

// A spec that expected another count than a sound autoscaler's would fail on a sound cluster.
func TestFormulasAgreeWithTheAutoscaler(t *testing.T) {
	// The autoscaler would otherwise leave log files in the temporary directory.
	if err := flag.Set("log_dir", t.TempDir()); err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	flip := func() bool { return random.IntN(2) == 0 }
	steps := func() (steps [][2]int) {
		for _, threshold := range random.Perm(60)[:random.IntN(5)] {
			steps = append(steps, [2]int{threshold, random.IntN(9)})
		}
		return steps
	}
	for range 2000 {
		mode, settings := "ladder", any(ladder{steps(), steps(), flip()})
		if least := random.IntN(4); flip() {
			mode, settings = "linear", linear{
				CoresPerReplica: float64(random.IntN(9)) / 2, NodesPerReplica: float64(1+random.IntN(30)) / 3,
				Min: least, Max: (least + random.IntN(5)) * random.IntN(2),
				PreventSinglePointFailure: flip(), IncludeUnschedulableNodes: flip(),
			}
		}
		text, _ := json.Marshal(settings)
		p, ready, cordoned := params{mode: string(text)}, random.Int32N(20), random.Int32N(4)
		theirs, err := plugin.EnsureController(nil, &corev1.ConfigMap{Data: p})
		if err != nil {
			t.Fatalf("%v: %v", p, err)
		}
		want, _ := theirs.GetExpectedReplicas(&k8sclient.ClusterStatus{
			SchedulableNodes: ready, SchedulableCores: 2 * ready, TotalNodes: ready + cordoned, TotalCores: 2 * (ready + cordoned),
		})
		if got, err := p.replicas(cluster(int(ready), int(cordoned), "2")); got != int(want) || err != nil {
			t.Fatalf("%v on %d+%d nodes: %d, %v; the autoscaler makes %d", p, ready, cordoned, got, err, want)
		}
	}
}
