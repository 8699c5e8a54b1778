package hollow

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/e2e/framework"
)

const patience = 2 * time.Minute

func TestHollowNodes(t *testing.T) {
	c := upLocal(t)
	// The scenarios' expectations are those that real nodes meet, in TestHollowNodesReportWhatKindNodesDo.
	t.Run("scenarios", func(t *testing.T) { c.playAll(t, loadScenarios(t), patience) })
	t.Run("a script waits until a later run declares it", c.laterDeclaration)
	t.Run("the endpoint of a stopping pod is terminating", c.terminatingEndpoint)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (c cluster) laterDeclaration(t *testing.T) {
	p := &player{cluster: c, namespace: "default", patience: patience}
	script := corev1.PodSpec{RestartPolicy: "Never", Containers: []corev1.Container{
		{Name: "check", Image: "busybox", Command: []string{"sh", "-c", "test 1 = 2"}},
	}}
	check(t, p.createPod(t.Context(), "pod", script))
	check(t, errorOf(p.await(t.Context(), "pod", "Pending check=NotSimulated")))
	event, err := p.awaitEvent(t.Context(), "NotSimulated")
	for _, text := range []string{`"check"`, "busybox", "--simulate", "--image", "kind"} {
		if !strings.Contains(event, text) {
			t.Errorf("the event lacks %s: %s%v", text, event, err)
		}
	}

	c.Write("kubetest.yaml", "version: 1\nsimulate: [{container: check, exit: 7, reason: OOMKilled}]\n")
	outcome := c.Run("--test", "--dump=later", "--", "kubectl", "wait", "--timeout=0", "pod/pod",
		"--for=jsonpath={.status.containerStatuses[0].state.terminated.reason}=OOMKilled").Expect(0)
	if output := outcome.Stdout + outcome.Stderr; strings.Contains(output, `container "check"`) {
		t.Errorf("the container is still said to wait:\n%s", output)
	}
	check(t, errorOf(p.await(t.Context(), "pod", "Failed check=7")))
}

func (c cluster) terminatingEndpoint(t *testing.T) {
	p, core := &player{cluster: c, namespace: "default", patience: patience}, c.client.CoreV1()
	pod := framework.Pod("slow", "nginx")
	pod.Spec.TerminationGracePeriodSeconds = new(int64(3600))
	pod.Spec.Containers[0].Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 3600}}}
	service := &corev1.Service{
		ObjectMeta: pod.ObjectMeta, Spec: corev1.ServiceSpec{Selector: pod.Labels, Ports: []corev1.ServicePort{{Port: 80}}},
	}
	check(t, errorOf(core.Pods("default").Create(t.Context(), pod, metav1.CreateOptions{})))
	check(t, errorOf(core.Services("default").Create(t.Context(), service, metav1.CreateOptions{})))
	check(t, errorOf(p.await(t.Context(), "slow", "Ready main=running")))

	check(t, core.Pods("default").Delete(t.Context(), "slow", metav1.DeleteOptions{}))
	check(t, framework.Poll(t.Context(), patience, "a terminating endpoint that still serves", func(ctx context.Context) error {
		list, err := c.client.DiscoveryV1().EndpointSlices("default").List(ctx, metav1.ListOptions{LabelSelector: "app=slow"})
		if err != nil {
			return err
		}
		for _, slice := range list.Items {
			for _, endpoint := range slice.Endpoints {
				if is := endpoint.Conditions; *is.Terminating && *is.Serving && !*is.Ready {
					return nil
				}
			}
		}
		return errors.New("none")
	}))

	// A shorter grace period cuts the hook short.
	check(t, core.Pods("default").Delete(t.Context(), "slow", *metav1.NewDeleteOptions(1)))
	check(t, framework.Poll(t.Context(), patience, "the pod to go", func(ctx context.Context) error {
		return framework.Gone(core.Pods("default").Get(ctx, "slow", metav1.GetOptions{}))
	}))
}
