package hollow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/kubetest/kubetest/deployers"
)

// parsePod applies the defaults that a worker relies on.
func parsePod(t *testing.T, manifest string) *corev1.Pod {
	t.Helper()
	pod := new(corev1.Pod)
	if err := yaml.UnmarshalStrict([]byte(manifest), pod); err != nil {
		t.Fatal(err)
	}
	pod.Spec.RestartPolicy = cmp.Or(pod.Spec.RestartPolicy, corev1.RestartPolicyAlways)
	pod.Spec.TerminationGracePeriodSeconds = cmp.Or(pod.Spec.TerminationGracePeriodSeconds, new(int64(30)))
	return pod
}

// stage is a node with room for two CPUs, on a clock of its own.
type stage struct {
	t      *testing.T
	pod    *corev1.Pod
	worker *worker
	now    time.Time
}

func newStage(t *testing.T, rules, spec string) *stage {
	s := &stage{t: t, pod: parsePod(t, "spec: "+spec), now: time.Unix(1e9, 0)}
	s.pod.Annotations = map[string]string{SimulateAnnotation: rules}
	s.restart()
	return s
}

func (s *stage) restart() { s.worker = &worker{host: s, features: featuresOf("v1.36.0", nil)} }

func (*stage) reserve(_ context.Context, pod *corev1.Pod, purpose purpose) (complaint, error) {
	node := &corev1.Node{
		Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{"cpu": resource.MustParse("3"), "pods": resource.MustParse("2")}},
	}
	others := []*demand{{amounts: map[corev1.ResourceName]int64{"cpu": 1000}, ports: []corev1.ContainerPort{{HostPort: 80}}}}
	if purpose == forResize {
		return resizeRefusal(node, demandOf(pod), others), nil
	}
	return refusal(pod, node, demandOf(pod), others), nil
}

func (*stage) prepare(context.Context, *corev1.Pod) (string, error) { return "10.64.0.2", nil }
func (*stage) event(*corev1.Pod, *member, string, string, string)   {}

func (*stage) launch(_ context.Context, pod *corev1.Pod, m member, now time.Time) (run, error) {
	b, err := behaviourOf(pod, m.spec, m.role, deployers.Simulation{})
	if err != nil {
		return run{}, complaint{deployers.ReasonNotSimulated, err.Error()}
	}
	return run{process: simulate(b, m.spec, now), id: containerID("hollow", pod, m)}, nil
}

func (s *stage) resume(pod *corev1.Pod, m member) process {
	launched, _ := s.launch(s.t.Context(), pod, m, m.startedAt)
	return launched.process
}

// play runs the pod for a period, and returns each change of its status with the second at which it came.
func (s *stage) play(period time.Duration) string {
	s.t.Helper()
	var seen []string
	began, last := s.now, summary(&s.pod.Status)
	for turns := 0; ; turns++ {
		status, wake, err := s.worker.advance(s.t.Context(), s.pod.DeepCopy(), s.now)
		if err != nil || turns > 1000 {
			s.t.Fatalf("after %d turns and %v: %v", turns, seen, err)
		}
		if s.pod.Status = *status; summary(status) != last {
			last = summary(status)
			seen = append(seen, fmt.Sprint(s.now.Sub(began).Seconds(), " ", last))
		}
		if wake.IsZero() || wake.Sub(began) > period {
			s.now = began.Add(period)
			return strings.Join(seen, "; ")
		}
		s.now = wake
	}
}

func summary(status *corev1.PodStatus) string {
	words := []string{string(status.Phase) + status.Reason}
	if c := podCondition(status, corev1.PodReady); c != nil && c.Status == corev1.ConditionTrue {
		words[0] = "Ready"
	}
	if c := podCondition(status, corev1.PodResizePending); c != nil {
		words = append(words, c.Reason)
	}
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		word := "up"
		if c.State.Waiting != nil {
			word = c.State.Waiting.Reason
		} else if c.State.Terminated != nil {
			word = fmt.Sprint(c.State.Terminated.ExitCode)
		}
		words = append(words, word+strings.Repeat("+", int(c.RestartCount)))
	}
	return strings.Join(words, " ")
}

const (
	mine    = "containers: [{name: c, image: mine}]"
	setUp   = "initContainers: [{name: i, image: mine}], "
	sidecar = "initContainers: [{name: s, image: mine, restartPolicy: Always, startupProbe: {initialDelaySeconds: 2}}], "
)

func TestAPodsLife(t *testing.T) {
	for _, test := range []struct{ rules, spec, want string }{
		{"false", mine, "0 Pending NotSimulated"},
		{"false", setUp + mine, "0 Pending NotSimulated PodInitializing"},
		{"true", setUp + mine, "0 Ready 0 up"},
		{"true", "restartPolicy: Never, " + mine, "0 Succeeded 0"},
		{"[{ready-after: 2s}]", mine, "0 Running up; 2 Ready up"},
		{"[{unready: true}]", mine, "0 Running up"},
		{"[{exit: 1, after: 5s}]", "restartPolicy: Never, " + mine, "0 Ready up; 5 Failed 1"},
		{
			"[{exit: 3}]", "restartPolicy: OnFailure, " + mine,
			"0 Running CrashLoopBackOff+; 10 Running CrashLoopBackOff++; 30 Running CrashLoopBackOff+++",
		},
		{"[{exit: 1}]", "restartPolicy: Never, " + setUp + mine, "0 Failed 1 PodInitializing"},
		{"[{container: i, after: 3s}, {}]", setUp + mine, "0 Pending up PodInitializing; 3 Ready 0 up"},
		{
			"[{container: s, stop-after: 4s}, {after: 5s}]", "restartPolicy: Never, " + sidecar + mine,
			"0 Pending up PodInitializing; 2 Ready up up; 7 Running up 0; 11 Succeeded 0 0",
		},
		{"true", "activeDeadlineSeconds: 5, " + mine, "0 Ready up; 5 FailedDeadlineExceeded 0"},
		{"true", "readinessGates: [{conditionType: gate}], " + mine, "0 Running up"},
		{
			"true", "containers: [{name: c, image: mine, lifecycle: {postStart: {sleep: {seconds: 3}}}}, {name: d, image: mine}]",
			"0 Pending ContainerCreating ContainerCreating; 3 Ready up up",
		},
		{"[{exit: 1}]", "containers: [{name: c, image: mine, restartPolicy: Never}]", "0 Failed 1"},
		{
			"[{container: i, after: 5s}, {exit: 42, after: 40s}]",
			"restartPolicy: Never, " + setUp + "containers: [{name: c, image: mine, restartPolicy: Never, " +
				"restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [42]}}]}]",
			"0 Pending up PodInitializing; 5 Ready 0 up; 45 Pending up+ 42; 50 Ready 0+ up+",
		},
		{"true", "containers: [{name: c, resources: {requests: {cpu: 2100m}}}]", "0 FailedOutOfcpu"},
		{"true", "containers: [{name: c, ports: [{hostPort: 80, hostIP: 10.0.0.1}]}]", "0 FailedNodePorts"},
		{"true", "nodeSelector: {disk: tape}, " + mine, "0 FailedNodeAffinity"},
	} {
		if got := newStage(t, test.rules, "{"+test.spec+"}").play(time.Minute); got != test.want {
			t.Errorf("%s on %s:\n got %s\nwant %s", test.rules, test.spec, got, test.want)
		}
	}
}

func TestChangesToAPod(t *testing.T) {
	const (
		sleeper = `containers: [{name: c, image: busybox, command: [sleep, "3600"], lifecycle: {preStop: {sleep: {seconds: 20}}}}]`
		hooked  = "containers: [{name: c, image: nginx, lifecycle: {preStop: {sleep: {seconds: 20}}}}]"
	)
	deletion := func(grace int64) func(*corev1.Pod) {
		return func(p *corev1.Pod) { p.DeletionTimestamp, p.DeletionGracePeriodSeconds = new(metav1.Now()), &grace }
	}
	resize := func(cpu string) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Spec.Containers[0].Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse(cpu)}
		}
	}
	for name, test := range map[string]struct {
		rules, spec string
		change      func(*corev1.Pod)
		want        string
	}{
		"a server stops":          {"true", mine, deletion(30), "0 Succeeded 0"},
		"work is cut short":       {"[{after: 1h}]", "restartPolicy: Never, " + mine, deletion(30), "0 Failed 143"},
		"the hook comes first":    {"false", hooked, deletion(30), "20 Succeeded 0"},
		"the grace ends the hook": {"false", hooked, deletion(5), "5 Succeeded 0"},
		"process 1 ignores TERM":  {"false", sleeper, deletion(30), "30 Failed 137"},
		"and gets two seconds":    {"false", sleeper, deletion(5), "7 Failed 137"},
		"the sidecar stops last": {
			"[{container: c, stop-after: 3s}, {stop-after: 1s}]", sidecar + mine, deletion(30), "3 Running up 0; 4 Succeeded 0 0",
		},
		"it never started":       {"false", mine, deletion(30), "0 Failed 137"},
		"it is declared at last": {"false", mine, func(p *corev1.Pod) { p.Annotations[SimulateAnnotation] = "true" }, "0 Ready up"},
		"a new image":            {"true", mine, func(p *corev1.Pod) { p.Spec.Containers[0].Image = "other" }, "0 Ready up+"},
		"a new image is undeclared": {"false", "containers: [{name: c, image: nginx}]", func(p *corev1.Pod) {
			p.Spec.Containers[0].Image = "other"
		}, "0 Running NotSimulated"},
		"a resize in place": {"true", mine, resize("2"), ""},
		"a resize with a restart": {
			"true", "containers: [{name: c, image: mine, resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]}]",
			resize("2"), "0 Ready up+",
		},
		"a resize has to wait":   {"true", mine, resize("3"), "0 Ready Deferred up"},
		"a resize can never fit": {"true", mine, resize("4"), "0 Ready Infeasible up"},
	} {
		// A fleet that takes over from another must do the same.
		for _, restarted := range []bool{false, true} {
			s := newStage(t, test.rules, "{"+test.spec+"}")
			if s.play(time.Minute); restarted {
				s.restart()
				if got := s.play(0); got != "" {
					t.Errorf("%s: taking over changed the status: %s", name, got)
				}
			}
			foreign := corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: "Eviction"}
			s.pod.Status.Conditions = append(s.pod.Status.Conditions, foreign)
			test.change(s.pod)
			if got := s.play(time.Minute); got != test.want {
				t.Errorf("%s (restarted: %v): %s, want %s", name, restarted, got, test.want)
			}
			if !slices.Contains(s.pod.Status.Conditions, foreign) {
				t.Errorf("%s: a condition of somebody else's was lost", name)
			}
		}
	}
}
