package hollow

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers"
)

func shell(script string) corev1.Container {
	return corev1.Container{Name: "c", Image: "busybox", Command: []string{"/bin/sh", "-c", script}}
}

func podOf(policy corev1.RestartPolicy, containers ...corev1.Container) *corev1.Pod {
	return &corev1.Pod{Spec: corev1.PodSpec{RestartPolicy: policy, Containers: containers}, Status: corev1.PodStatus{Phase: corev1.PodPending}}
}

// play runs a pod for a simulated period, and returns each phase and readiness that it went through.
func play(t *testing.T, pod *corev1.Pod, period time.Duration) string {
	t.Helper()
	var seen []string
	now := time.Unix(1e9, 5e8)
	for end, turns := now.Add(period), 0; now.Before(end); turns++ {
		if turns > 1000 {
			t.Fatalf("the status never settles: %v", seen)
		}
		status, wake := advance(pod, sandbox{hostIP: "198.18.0.1", podIP: "10.64.0.2"}, now)
		if equality.Semantic.DeepEqual(status, &pod.Status) {
			if now = wake; wake.IsZero() {
				break
			}
			continue
		}
		pod.Status = *status
		state := string(status.Phase)
		if (&turn{status: status}).condition(corev1.PodReady).Status == corev1.ConditionTrue {
			state = "Ready"
		}
		seen = append(seen, state)
	}
	return strings.Join(slices.Compact(seen), " ")
}

func TestCommandsDecideHowAPodEnds(t *testing.T) {
	const forever, succeeds, fails = "Ready", "Ready Succeeded", "Running Failed"
	for _, test := range []struct {
		container corev1.Container
		want      string
	}{
		{corev1.Container{Image: "registry.example:5000/pause:3.10"}, forever},
		{corev1.Container{Image: "e2e/agnhost:2.56"}, forever},
		{corev1.Container{Image: "e2e/agnhost:2.56", Args: []string{"netexec", "--http-port=80"}}, forever},
		{corev1.Container{Image: "other", Command: []string{"/agnhost", "serve-hostname"}}, forever},
		{corev1.Container{Image: "e2e/agnhost:2.56", Args: []string{"entrypoint-tester"}}, succeeds},
		{corev1.Container{Image: "busybox", Command: []string{"sleep", "3600"}}, forever},
		{corev1.Container{Image: "busybox", Command: []string{"/bin/false"}}, fails},
		{corev1.Container{Image: "my-batch-job"}, succeeds},
		{shell("sleep infinity"), forever},
		{shell("sleep 1h"), forever},
		{shell("sleep 99999999999999999999999"), forever},
		{shell("while true; do date; done; exit 1"), forever},
		{shell("sleep 2"), succeeds},
		{shell("echo false"), succeeds},
		{shell("test -f /x || exit 1"), succeeds},
		{shell("exit 0"), succeeds},
		{shell("exit 42"), fails},
		{shell("echo hello && false"), fails},
		{shell("sleep 1; exit 1"), "Ready Failed"},
	} {
		if got := play(t, podOf(corev1.RestartPolicyNever, test.container), time.Hour); got != test.want {
			t.Errorf("%s %q: %s, want %s", test.container.Image, slices.Concat(test.container.Command, test.container.Args), got, test.want)
		}
	}
	for annotation, want := range map[string]string{"forever": forever, "succeed": succeeds, "fail": fails} {
		pod := podOf(corev1.RestartPolicyNever, shell("sleep 5; exit 7"))
		pod.Annotations = map[string]string{RunAnnotation: annotation}
		if got := play(t, pod, time.Hour); got != want {
			t.Errorf("with %s: %s, want %s", annotation, got, want)
		}
	}
	if got := play(t, podOf(corev1.RestartPolicyAlways, shell("./serve")), time.Hour); got != forever {
		t.Errorf("a server: %s", got)
	}
}

func TestAFailingContainerRestartsWithBackOff(t *testing.T) {
	pod := podOf(corev1.RestartPolicyOnFailure, shell("exit 3"))
	if got := play(t, pod, time.Minute); got != "Running" {
		t.Errorf("went through %s", got)
	}
	// At once, after 10 s and after 20 s more.
	status := pod.Status.ContainerStatuses[0]
	if status.RestartCount != 3 || status.State.Waiting.Reason != "CrashLoopBackOff" || status.LastTerminationState.Terminated.ExitCode != 3 {
		t.Errorf("after a minute: %v", &status)
	}
}

func TestInitContainersRunFirst(t *testing.T) {
	sidecar := shell("./proxy")
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	for _, test := range []struct {
		init corev1.Container
		want string
	}{
		{shell("true"), "Pending Ready Succeeded"},
		{shell("false"), "Pending Failed"},
		{shell("sleep infinity"), "Pending"},
		{sidecar, "Ready Succeeded"},
	} {
		pod := podOf(corev1.RestartPolicyNever, shell("true"))
		pod.Spec.InitContainers = []corev1.Container{test.init}
		if got := play(t, pod, time.Hour); got != test.want {
			t.Errorf("%q: %s, want %s", test.init.Command, got, test.want)
		}
	}
}

func TestChangesToARunningPod(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*corev1.Pod)
		want   string
	}{
		"deletion":  {func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }, "Failed, 0 restarts"},
		"deadline":  {func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = new(int64(5)) }, "Failed, 0 restarts"},
		"new image": {func(p *corev1.Pod) { p.Spec.Containers[0].Image = "other" }, "Ready, 1 restarts"},
		"shut gate": {func(p *corev1.Pod) { p.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "gate"}} }, "Running, 0 restarts"},
	} {
		pod := podOf(corev1.RestartPolicyAlways, shell("./serve"))
		play(t, pod, time.Minute)
		foreign := corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "Eviction"}
		pod.Status.Conditions = append(pod.Status.Conditions, foreign)
		test.change(pod)
		states := play(t, pod, time.Minute)
		if got := fmt.Sprintf("%s, %d restarts", states, pod.Status.ContainerStatuses[0].RestartCount); got != test.want {
			t.Errorf("%s: %s, want %s", name, got, test.want)
		}
		if !slices.Contains(pod.Status.Conditions, foreign) {
			t.Errorf("%s: a condition of somebody else's was lost", name)
		}
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for key, values := range map[string][]string{
		"node-zones": {"", " , ", "a zone"}, "node-labels": {"a", "a=b c", "=b"}, "node-pods": {"0", "251"},
		"node-cpu": {"", "0", "-1", "four", "1e999999999"},
	} {
		for _, value := range values {
			if _, err := FromOptions("node", deployers.Options{key: value}); err == nil || !strings.Contains(err.Error(), key) {
				t.Errorf("%s=%q: %v", key, value, err)
			}
		}
	}
}
