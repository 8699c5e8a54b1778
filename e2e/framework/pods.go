package framework

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers/control"
)

// Agnhost returns the image of Kubernetes' test servers, whose program is
// /agnhost. KUBETEST_IMAGE_AGNHOST overrides it.
func Agnhost() string {
	return cmp.Or(os.Getenv("KUBETEST_IMAGE_AGNHOST"), "registry.k8s.io/e2e-test-images/agnhost:2.56")
}

// Busybox returns an image with a shell. KUBETEST_IMAGE_BUSYBOX overrides it.
func Busybox() string {
	return cmp.Or(os.Getenv("KUBETEST_IMAGE_BUSYBOX"), "registry.k8s.io/e2e-test-images/busybox:1.37.0-1")
}

// Pod returns a pod, labelled app=name, whose one container runs command and is given a second to stop.
func Pod(name, image string, command ...string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}},
		Spec: corev1.PodSpec{
			Containers:                    []corev1.Container{{Name: "main", Image: image, Command: command}},
			TerminationGracePeriodSeconds: new(int64(1)),
		},
	}
}

// Simulated lets hollow nodes simulate the pod's containers, as --simulate would, and returns the pod.
// Each rule is one of kubetest.yaml's simulate rules, such as "{container: main, exit: 1}".
// Real nodes ignore this, and so does local with --pull.
func Simulated(pod *corev1.Pod, rules ...string) *corev1.Pod {
	value := "true"
	if len(rules) > 0 {
		value = "[" + strings.Join(rules, ", ") + ", {}]"
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "kubetest.io/simulate", value)
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "kubetest.io/prefer-real", "true")
	return pod
}

// IdlePod returns a pod that does nothing until it is deleted, on real and on hollow nodes.
func IdlePod(name string) *corev1.Pod {
	return Simulated(Pod(name, Agnhost(), "/agnhost", "pause"), "{container: main, forever: true}")
}

// Template returns a workload's template for pods like pod.
func Template(pod *corev1.Pod) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec}
}

// StartPod creates a pod in the spec's namespace and returns it once it is Ready.
func (f *Framework) StartPod(ctx context.Context, pod *corev1.Pod) *corev1.Pod {
	f.test().Helper()
	pod, err := f.Client.CoreV1().Pods(f.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	f.check(err)
	return f.awaitPod(ctx, pod.Name, "be Ready", PodReady)
}

// RunPod runs a pod once, expects it to succeed and returns its output, which is
// empty where containers are simulated. The pod is left in place.
func (f *Framework) RunPod(ctx context.Context, pod *corev1.Pod) string {
	f.test().Helper()
	pods := f.Client.CoreV1().Pods(f.Namespace)
	pod = pod.DeepCopy()
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	pod, err := pods.Create(ctx, pod, metav1.CreateOptions{})
	f.check(err)
	pod = f.awaitPod(ctx, pod.Name, "succeed", func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodSucceeded })
	if !hasLogs(pod) {
		return ""
	}
	output, err := pods.GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(ctx)
	f.check(err)
	return string(output)
}

// hasLogs reports whether one of a pod's containers has really run.
func hasLogs(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
		return c.ContainerID != "" && !strings.HasPrefix(c.ContainerID, "hollow://")
	})
}

func (f *Framework) awaitPod(ctx context.Context, name, goal string, reached func(*corev1.Pod) bool) (pod *corev1.Pod) {
	f.test().Helper()
	f.Await(ctx, control.PodStart, fmt.Sprintf("pod %s to %s", name, goal), func(ctx context.Context) (err error) {
		pod, err = f.Client.CoreV1().Pods(f.Namespace).Get(ctx, name, metav1.GetOptions{})
		switch {
		case err != nil || reached(pod):
			return err
		case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded:
			return GiveUp(errors.New(describePod(pod)))
		}
		if err := notSimulated(pod); err != nil {
			return err
		}
		return errors.New(describePod(pod))
	})
	return pod
}

// AwaitReadyPods waits until exactly count pods of the spec's namespace match
// selector and are Ready, and returns them. Pods that are being deleted do not count.
func (f *Framework) AwaitReadyPods(ctx context.Context, selector string, count int) (ready []corev1.Pod) {
	f.test().Helper()
	f.Await(ctx, control.PodStart, fmt.Sprintf("%d Ready pods with %s", count, selector), func(ctx context.Context) error {
		list, err := f.Client.CoreV1().Pods(f.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return err
		}
		ready = nil
		var others []string
		for _, pod := range list.Items {
			if err := notSimulated(&pod); err != nil && count > 0 {
				return err
			}
			if PodReady(&pod) {
				ready = append(ready, pod)
			} else if len(others) < 5 {
				others = append(others, "; "+describePod(&pod))
			}
		}
		if len(ready) != count {
			return fmt.Errorf("%d of %d pods Ready%s", len(ready), len(list.Items), strings.Join(others, ""))
		}
		return nil
	})
	return ready
}

// DeletePod deletes a pod of the spec's namespace and waits until it is gone.
func (f *Framework) DeletePod(ctx context.Context, name string) {
	f.test().Helper()
	pods := f.Client.CoreV1().Pods(f.Namespace)
	if err := IgnoreNotFound(pods.Delete(ctx, name, metav1.DeleteOptions{})); err != nil {
		f.test().Fatal(fmt.Sprintf("delete pod %s: %v", name, err))
	}
	f.Await(ctx, control.PodDelete, fmt.Sprintf("pod %s to be gone", name), func(ctx context.Context) error {
		return Gone(pods.Get(ctx, name, metav1.GetOptions{}))
	})
}

// PodReady reports whether a pod is Ready and is not being deleted.
func PodReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// notSimulated gives up on a pod with a container that hollow nodes will never start.
func notSimulated(pod *corev1.Pod) error {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := c.State.Waiting; waiting != nil && waiting.Reason == "NotSimulated" && pod.DeletionTimestamp == nil {
			return GiveUp(errors.New(describePod(pod)))
		}
	}
	return nil
}

// describePod says in one line where a pod is and what holds it up.
func describePod(pod *corev1.Pod) string {
	text := fmt.Sprintf("pod %s is %s", pod.Name, pod.Status.Phase)
	if pod.Spec.NodeName != "" {
		text += " on " + pod.Spec.NodeName
	}
	if pod.DeletionTimestamp != nil {
		text += ", being deleted"
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status != corev1.ConditionTrue {
			text += ", not scheduled: " + c.Message
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch {
		case c.State.Waiting != nil:
			text += strings.TrimRight(fmt.Sprintf(", %s is waiting: %s %s", c.Name, c.State.Waiting.Reason, c.State.Waiting.Message), " ")
		case c.State.Terminated != nil:
			text += fmt.Sprintf(", %s exited %d", c.Name, c.State.Terminated.ExitCode)
		case !c.Ready:
			text += fmt.Sprintf(", %s is not ready", c.Name)
		}
	}
	return text
}
