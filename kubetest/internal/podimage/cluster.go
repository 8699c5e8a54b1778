package podimage

import (
	"context"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Cluster is what a Tracker works on. All but Resolve is required.
type Cluster struct {
	// Client is nil if the cluster has no API server.
	Client kubernetes.Interface
	// StateDir lasts as long as the cluster.
	StateDir string
	// Shared says that the cluster is not ours, so that a pod with a familiar image name may be somebody else's.
	Shared bool
	// Resolve returns the ID of the image that a pod reports as NAME@DIGEST, or "" if the node has no such image any more.
	Resolve   func(ctx context.Context, node, reported string) (string, error)
	Workloads Workloads
	// Log's Info is the step's progress.
	Log *slog.Logger
}

// Workloads is what applies objects to the cluster.
type Workloads interface {
	// DeletePod returns when the pod is gone.
	DeletePod(ctx context.Context, pod *corev1.Pod) error
	// Await returns when the workloads are ready or gone.
	Await(ctx context.Context, workloads []corev1.ObjectReference, timeout time.Duration) error
	// Holds reports whether a step has applied the workload, and so replaces its pods when their image changes.
	Holds(workload corev1.ObjectReference) bool
}

// Arch returns the commonest architecture of the Linux nodes, or "" if it cannot be known.
func (c Cluster) Arch(ctx context.Context) (arch string, err error) {
	if c.Client == nil {
		return "", nil
	}
	nodes, err := c.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: corev1.LabelOSStable + "=linux", Limit: 100})
	if apierrors.IsForbidden(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	counts := map[string]int{}
	for _, node := range nodes.Items {
		own := node.Labels[corev1.LabelArchStable]
		counts[own]++
		if counts[own] > counts[arch] {
			arch = own
		}
	}
	return arch, nil
}
