package dns

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubetest/kubetest/e2e/framework"
)

// The formulas here share no code with the autoscaler, or they could not catch it out.

// params is the data of the autoscaler's ConfigMap: one mode, and its settings as JSON.
type params map[string]string

func (p params) String() string {
	var entries []string
	for _, mode := range slices.Sorted(maps.Keys(p)) {
		entries = append(entries, mode+"="+p[mode])
	}
	return strings.Join(entries, " ")
}

type linear struct {
	CoresPerReplica           float64 `json:"coresPerReplica,omitempty"`
	NodesPerReplica           float64 `json:"nodesPerReplica,omitempty"`
	Min                       int     `json:"min,omitempty"`
	Max                       int     `json:"max,omitempty"`
	PreventSinglePointFailure bool    `json:"preventSinglePointFailure,omitempty"`
	IncludeUnschedulableNodes bool    `json:"includeUnschedulableNodes,omitempty"`
}

// ladder's steps are pairs of a threshold and the replicas from there up.
type ladder struct {
	CoresToReplicas           [][2]int `json:"coresToReplicas,omitempty"`
	NodesToReplicas           [][2]int `json:"nodesToReplicas,omitempty"`
	IncludeUnschedulableNodes bool     `json:"includeUnschedulableNodes,omitempty"`
}

func (l linear) params() params { return params{"linear": string(framework.Must(json.Marshal(l)))} }
func (l ladder) params() params { return params{"ladder": string(framework.Must(json.Marshal(l)))} }

// replicas returns what the autoscaler should make of these nodes.
func (p params) replicas(nodes []corev1.Node) (int, error) {
	var mode interface{ replicas([]corev1.Node) int }
	var text string
	switch {
	case len(p) == 1 && p["linear"] != "":
		mode, text = &linear{}, p["linear"]
	case len(p) == 1 && p["ladder"] != "":
		mode, text = &ladder{}, p["ladder"]
	default:
		return 0, fmt.Errorf("the autoscaler's ConfigMap must have one key, linear or ladder, and holds %q", p)
	}
	if err := json.Unmarshal([]byte(text), mode); err != nil {
		return 0, fmt.Errorf("read the autoscaler's parameters %s: %w", text, err)
	}
	return mode.replicas(nodes), nil
}

func (l linear) replicas(nodes []corev1.Node) int {
	size := sizeOf(nodes, l.IncludeUnschedulableNodes)
	byNodes := l.term(size.nodes, l.NodesPerReplica)
	if l.PreventSinglePointFailure && size.nodes > 1 {
		byNodes = max(byNodes, 2) // even against Max
	}
	return max(byNodes, l.term(size.cores, l.CoresPerReplica))
}

func (l linear) term(count int, per float64) int {
	if per == 0 {
		return 1
	}
	replicas := int(math.Ceil(float64(count) / per))
	if l.Max != 0 {
		replicas = min(replicas, l.Max)
	}
	return max(replicas, l.Min, 1)
}

func (l ladder) replicas(nodes []corev1.Node) int {
	size := sizeOf(nodes, l.IncludeUnschedulableNodes)
	return max(climb(l.NodesToReplicas, size.nodes), climb(l.CoresToReplicas, size.cores))
}

// climb returns the replicas of the highest step that count reaches, or else of the lowest.
func climb(steps [][2]int, count int) int {
	if len(steps) == 0 {
		return 0
	}
	best := steps[0]
	for _, step := range steps {
		if step[0] <= count && step[0] > best[0] || best[0] > count && step[0] < best[0] {
			best = step
		}
	}
	return best[1]
}

type size struct{ nodes, cores int }

// sizeOf counts the nodes that are Ready and not cordoned, or all of them. Taints play no part.
func sizeOf(nodes []corev1.Node, all bool) size {
	var count int
	var cores resource.Quantity
	for _, node := range nodes {
		if all || framework.NodeReady(&node) && !node.Spec.Unschedulable {
			count++
			cores.Add(node.Status.Allocatable[corev1.ResourceCPU])
		}
	}
	return size{count, int(cores.Value())}
}

// ratioFor returns a ratio that makes replicas of count, well clear of any rounding.
func ratioFor(count, replicas int) float64 {
	return float64(count) / (float64(replicas) - 0.5)
}
