package framework

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

// Require skips the spec unless the cluster has each feature, real or simulated.
func (f *Framework) Require(features ...string) {
	f.test().Helper()
	for _, name := range features {
		if _, has := f.Info.Feature(name); has {
			continue
		}
		if f.runner == nil {
			f.test().Skip(fmt.Sprintf("needs the feature %s, and only kubetest can say that a cluster has it", name))
		}
		f.test().Skip(fmt.Sprintf("needs the feature %s, which this %s cluster lacks", name, f.Info.Deployment))
	}
}

// RequireReal skips the spec unless the cluster has each feature and does not simulate it.
func (f *Framework) RequireReal(features ...string) {
	f.test().Helper()
	f.Require(features...)
	for _, name := range features {
		if feature, _ := f.Info.Feature(name); feature.Simulated != "" {
			f.test().Skip(fmt.Sprintf("needs real %s, which this cluster simulates: %s", name, feature.Simulated))
		}
	}
}

// IsReal reports whether the cluster has a feature and does not simulate it.
func (f *Framework) IsReal(name string) bool {
	feature, has := f.Info.Feature(name)
	return has && feature.Simulated == ""
}

// RequireVersion skips the spec if the API server is older than least, such as
// "1.30". A pre-release or a vendor's build counts as its release.
func (f *Framework) RequireVersion(ctx context.Context, least string) {
	f.test().Helper()
	needed, err := version.ParseGeneric(least)
	f.check(err)
	server, err := f.Client.Discovery().ServerVersionWithContext(ctx)
	f.check(err)
	actual, err := version.ParseGeneric(server.GitVersion)
	f.check(err)
	if !actual.AtLeast(needed) {
		f.test().Skip(fmt.Sprintf("needs Kubernetes %s or later, and the server is %s", least, server.GitVersion))
	}
}

// RequireNodes returns the nodes that can take an ordinary pod, and skips the
// spec if there are fewer than least.
func (f *Framework) RequireNodes(ctx context.Context, least int) []corev1.Node {
	f.test().Helper()
	all, err := f.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	f.check(err)
	nodes := SchedulableNodes(all.Items)
	if len(nodes) < least {
		f.test().Skip(fmt.Sprintf("needs %d ready, schedulable nodes, and the cluster has %d", least, len(nodes)))
	}
	return nodes
}

// SchedulableNodes returns those of nodes that can take an ordinary pod.
func SchedulableNodes(nodes []corev1.Node) []corev1.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node corev1.Node) bool {
		repels := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
		return repels || node.Spec.Unschedulable || !NodeReady(&node)
	})
}

// NodeReady reports whether a node's Ready condition is true.
func NodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
