package kube

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
)

// CheckReady fails if one of the named nodes is not Ready. Such a node could never be drained.
func CheckReady(ctx context.Context, client kubernetes.Interface, names []string) error {
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	problems := map[string]error{}
	for i := range nodes.Items {
		problems[nodes.Items[i].Name] = NodeReady(&nodes.Items[i])
	}
	for _, name := range names {
		if err, registered := problems[name]; !registered {
			return fmt.Errorf("cannot upgrade: the node %s is not registered", name)
		} else if err != nil {
			return fmt.Errorf("cannot upgrade until every node is Ready: %w", err)
		}
	}
	return nil
}

// UpgradeNodes is UpgradeNode for each node in turn.
func UpgradeNodes(
	ctx context.Context, client kubernetes.Interface, names []string, version string,
	upgrade func(ctx context.Context, name, version string) error,
) error {
	for _, name := range names {
		err := UpgradeNode(ctx, client, name, version, func(ctx context.Context) error { return upgrade(ctx, name, version) })
		if err != nil {
			return err
		}
	}
	return nil
}

// UpgradeNode drains a node, calls upgrade, waits until the node is Ready at version, and
// uncordons it, unless somebody else had cordoned it. After a failure it stays cordoned.
func UpgradeNode(ctx context.Context, client kubernetes.Interface, name, version string, upgrade func(context.Context) error) error {
	var before *corev1.Node
	err := Until(ctx, "the API server", func(ctx context.Context) (err error) {
		before, err = client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		return err
	})
	if err == nil {
		err = Drain(ctx, client, name)
	}
	if err == nil {
		err = upgrade(ctx)
	}
	if err == nil {
		err = WaitKubelet(ctx, client, name, version)
	}
	if err == nil && !before.Spec.Unschedulable {
		err = Uncordon(ctx, client, name)
	}
	if err != nil {
		return fmt.Errorf("upgrade the node %s: %w", name, err)
	}
	return nil
}

// WaitKubelet waits until a node is Ready and reports version, or a vendor's build of it.
func WaitKubelet(ctx context.Context, client kubernetes.Interface, name, version string) error {
	return Until(ctx, "the kubelet of "+name, func(ctx context.Context) error {
		node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		has := node.Status.NodeInfo.KubeletVersion
		if has != version && !strings.HasPrefix(has, version+"-") && !strings.HasPrefix(has, version+"+") {
			return fmt.Errorf("it reports %s, not %s", has, version)
		}
		return NodeReady(node)
	})
}

// Drain cordons a node, evicts its pods and waits until they are gone. It waits for as long as a
// disruption budget forbids an eviction. Static, finished and DaemonSet pods stay.
func Drain(ctx context.Context, client kubernetes.Interface, name string) error {
	if err := SetUnschedulable(ctx, client, name, true); err != nil {
		return err
	}
	return Until(ctx, "the pods to leave "+name, func(ctx context.Context) error {
		pods, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + name})
		if err != nil {
			return err
		}
		var leaving, refused error
		for i := range pods.Items {
			pod := &pods.Items[i]
			if staysInDrain(pod) {
				continue
			}
			leaving = fmt.Errorf("the pod %s/%s is still there", pod.Namespace, pod.Name)
			if pod.DeletionTimestamp == nil {
				if err := evict(ctx, client, pod); err != nil {
					refused = fmt.Errorf("evict the pod %s/%s: %w", pod.Namespace, pod.Name, err)
				}
			}
		}
		if refused != nil {
			return refused
		}
		return leaving
	})
}

// Uncordon lets a node take pods again.
func Uncordon(ctx context.Context, client kubernetes.Interface, name string) error {
	return SetUnschedulable(ctx, client, name, false)
}

// SetUnschedulable cordons or uncordons a node. It succeeds for a node that is gone.
func SetUnschedulable(ctx context.Context, client kubernetes.Interface, name string, value bool) error {
	patch := fmt.Appendf(nil, `{"spec": {"unschedulable": %t}}`, value)
	return Until(ctx, "a change of the node "+name, func(ctx context.Context) error {
		_, err := client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
}

func staysInDrain(pod *corev1.Pod) bool {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	owner := metav1.GetControllerOf(pod)
	return static || owner != nil && owner.Kind == "DaemonSet" || PodEnded(pod)
}

func evict(ctx context.Context, client kubernetes.Interface, pod *corev1.Pod) error {
	// A refusal can ask for a pause of ten seconds, which the client would sleep through.
	err := client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).
		SubResource("eviction").MaxRetries(0).
		Body(&policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
			DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
		}).Do(ctx).Error()
	if cause, ok := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause); ok {
		return fmt.Errorf("%w %s", err, cause.Message)
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
