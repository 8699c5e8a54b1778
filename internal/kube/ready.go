package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/kubernetes"
)

// WaitUsable waits until the API server is ready, at least nodes nodes are
// Ready, and a pod can be created and scheduled.
func WaitUsable(ctx context.Context, client kubernetes.Interface, nodes int) error {
	if err := WaitAPI(ctx, client); err != nil {
		return err
	}
	if err := WaitNodes(ctx, client, "", nodes); err != nil {
		return err
	}
	return WaitSchedulable(ctx, client)
}

// WaitAPI waits until the API server says that it is ready.
func WaitAPI(ctx context.Context, client kubernetes.Interface) error {
	return Until(ctx, "the API server", func(ctx context.Context) error {
		body, err := client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).DoRaw(ctx)
		var failing []string
		for line := range strings.Lines(string(body)) {
			if check, ok := strings.CutPrefix(line, "[-]"); ok {
				name, _, _ := strings.Cut(check, " ")
				failing = append(failing, name)
			}
		}
		if err != nil && len(failing) > 0 {
			return fmt.Errorf("failing checks: %s", strings.Join(failing, ", "))
		}
		return err
	})
}

// WaitNodes waits until at least count nodes that match the label selector are
// Ready, and no longer tainted for not having been.
func WaitNodes(ctx context.Context, client kubernetes.Interface, selector string, count int) error {
	return Until(ctx, fmt.Sprintf("%d Ready nodes", count), func(ctx context.Context) error {
		nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return err
		}
		ready, example := 0, ""
		for i := range nodes.Items {
			if err := NodeReady(&nodes.Items[i]); err != nil {
				example = "; " + err.Error()
			} else {
				ready++
			}
		}
		if ready < count {
			return fmt.Errorf("%d registered, %d Ready%s", len(nodes.Items), ready, example)
		}
		return nil
	})
}

// NodeReady returns nil for a node that takes pods, else the reason why it does not.
func NodeReady(node *corev1.Node) error {
	for _, condition := range node.Status.Conditions {
		if condition.Type != corev1.NodeReady {
			continue
		}
		if condition.Status != corev1.ConditionTrue {
			return fmt.Errorf("%s is Ready=%s: %s", node.Name, condition.Status, condition.Message)
		}
		for _, taint := range node.Spec.Taints {
			if taint.Key == corev1.TaintNodeNotReady || taint.Key == corev1.TaintNodeUnreachable {
				return fmt.Errorf("%s has the taint %s", node.Name, taint.Key)
			}
		}
		return nil
	}
	return fmt.Errorf("%s has not reported its readiness", node.Name)
}

// WaitServiceAccount waits for the default service account, without which a namespace admits no pod.
func WaitServiceAccount(ctx context.Context, client kubernetes.Interface, namespace string) error {
	return Until(ctx, "the default service account of "+namespace, func(ctx context.Context) error {
		_, err := client.CoreV1().ServiceAccounts(namespace).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

// WaitSchedulable waits until a pod can be created in the default namespace and
// gets a node. The pod pulls no image, and is removed again.
func WaitSchedulable(ctx context.Context, client kubernetes.Interface) error {
	return WaitScheduledBy(ctx, client, corev1.DefaultSchedulerName)
}

// WaitScheduledBy is WaitSchedulable for the scheduler of that name.
func WaitScheduledBy(ctx context.Context, client kubernetes.Interface, scheduler string) error {
	if err := WaitServiceAccount(ctx, client, metav1.NamespaceDefault); err != nil {
		return err
	}
	return runProbe(ctx, client, probePod(metav1.NamespaceDefault, scheduler), true)
}

// WaitScheduler waits until a scheduler has judged a pod. It needs no node
// with room, and keeps out of the namespaces in which a cluster's users work.
func WaitScheduler(ctx context.Context, client kubernetes.Interface, scheduler string) error {
	return runProbe(ctx, client, probePod(corev1.NamespaceNodeLease, scheduler), false)
}

func runProbe(ctx context.Context, client kubernetes.Interface, probe *corev1.Pod, needsNode bool) error {
	pods := client.CoreV1().Pods(probe.Namespace)
	remove := func(ctx context.Context) error {
		err := pods.Delete(ctx, probe.Name, *metav1.NewDeleteOptions(0))
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	}
	err := Until(ctx, "a pod to be scheduled", func(ctx context.Context) error {
		pod, err := pods.Get(ctx, probe.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			pod, err = pods.Create(ctx, probe, metav1.CreateOptions{})
		}
		if !needsNode && (apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)) {
			return nil // the user's policy admits no such pod, which says nothing against the scheduler
		}
		if err != nil || pod.Spec.NodeName != "" {
			return err
		}
		for _, condition := range pod.Status.Conditions {
			switch {
			case condition.Type != corev1.PodScheduled:
			case needsNode:
				return fmt.Errorf("%s: %s", condition.Reason, condition.Message)
			default:
				return nil
			}
		}
		return errors.New("the scheduler has not looked at it")
	})
	if err == nil {
		err = Until(ctx, "the removal of the pod "+probe.Name, remove)
	}
	if err != nil {
		lastTry, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = remove(lastTry)
	}
	return err
}

// probePod passes the restricted Pod Security level.
func probePod(namespace, scheduler string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "kubetest-probe-" + rand.String(8)},
		Spec: corev1.PodSpec{
			SchedulerName:                scheduler,
			AutomountServiceAccountToken: new(false),
			Containers: []corev1.Container{{
				Name: "probe", Image: "kubetest.invalid/pause", ImagePullPolicy: corev1.PullNever,
				SecurityContext: &corev1.SecurityContext{
					RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
					Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
			}},
		},
	}
}
