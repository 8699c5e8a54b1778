// Package hollow puts pods through the same scenarios on hollow nodes and on real ones.
package hollow

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/yaml"

	"github.com/kubetest/kubetest/e2e/framework"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// scenario is an entry of testdata/scenarios.yaml, which explains the fields.
type scenario struct {
	Name     string
	Simulate string
	Spec     corev1.PodSpec
	Steps    []step
}

type step struct {
	Secret    *corev1.Secret
	ConfigMap *corev1.ConfigMap
	Neighbour *corev1.PodSpec
	Create    bool
	Patch     string
	Via       string
	Delete    *int64

	Want    string
	Event   string
	AtLeast metav1.Duration
}

func loadScenarios(t *testing.T) (scenarios []scenario) {
	data, err := os.ReadFile("testdata/scenarios.yaml")
	if err == nil {
		images := strings.NewReplacer("BUSYBOX", framework.Busybox(), "AGNHOST", framework.Agnhost(),
			"PAUSE", "registry.k8s.io/pause:3.10.1")
		err = yaml.UnmarshalStrict([]byte(images.Replace(string(data))), &scenarios)
	}
	if err != nil {
		t.Fatal(err)
	}
	return scenarios
}

// cluster is one whose first node runs the scenarios.
type cluster struct {
	*clitest.Sandbox
	client kubernetes.Interface
	node   string
}

func up(t *testing.T, flags ...string) cluster {
	t.Helper()
	c := cluster{Sandbox: clitest.New(t)}
	c.Run(append([]string{"--up", "--dump=up"}, flags...)...).Expect(0)
	config, err := framework.LoadConfig(strings.TrimSpace(c.Run("kubeconfig").Expect(0).Stdout))
	if err != nil {
		t.Fatal(err)
	}
	c.client = kubernetes.NewForConfigOrDie(config)
	nodes, err := c.client.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	c.node = nodes.Items[0].Name
	return c
}

func upLocal(t *testing.T, flags ...string) cluster {
	t.Helper()
	binaries := clitest.KubeBinaries(t, "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")
	return up(t, append(flags, "--nodes=1", "--extract="+strings.TrimSuffix(binaries["kube-apiserver"], "/kube-apiserver"))...)
}

// playAll plays every scenario at once, and returns what the node reported at each step of each.
func (c cluster) playAll(t *testing.T, scenarios []scenario, patience time.Duration) [][]string {
	reports := make([][]string, len(scenarios))
	var playing sync.WaitGroup
	for i, s := range scenarios {
		playing.Go(func() {
			p := &player{cluster: c, scenario: s, namespace: fmt.Sprint("scenario-", i), patience: patience}
			if err := p.play(t.Context()); err != nil {
				t.Errorf("%s, on %s: %v", s.Name, c.node, err)
			}
			reports[i] = p.reports
		})
	}
	playing.Wait()
	return reports
}

// player plays one scenario in a namespace of its own.
type player struct {
	cluster
	scenario
	namespace string
	patience  time.Duration
	reports   []string
}

func (p *player) play(ctx context.Context) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: p.namespace}}
	if _, err := p.client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return err
	}
	if err := framework.Poll(ctx, p.patience, "the service account", func(ctx context.Context) error {
		return errorOf(p.client.CoreV1().ServiceAccounts(p.namespace).Get(ctx, "default", metav1.GetOptions{}))
	}); err != nil {
		return err
	}
	if !slices.ContainsFunc(p.Steps, func(s step) bool { return s.Create }) {
		p.Steps = slices.Clone(p.Steps)
		p.Steps[0].Create = true
	}
	for _, s := range p.Steps {
		began := time.Now()
		if err := p.act(ctx, s); err != nil {
			return err
		}
		if s.Want == "" {
			continue
		}
		pod, err := p.await(ctx, "pod", s.Want)
		if err != nil {
			return err
		}
		if took := time.Since(began); took < s.AtLeast.Duration {
			return fmt.Errorf("it was %s after %v, and must take %v", s.Want, took, s.AtLeast.Duration)
		}
		event, err := p.awaitEvent(ctx, s.Event)
		if err != nil {
			return err
		}
		p.reports = append(p.reports, withoutAccidents(describe(pod)+event))
	}
	return nil
}

func (p *player) act(ctx context.Context, s step) error {
	core, create := p.client.CoreV1(), metav1.CreateOptions{}
	switch {
	case s.Secret != nil:
		return errorOf(core.Secrets(p.namespace).Create(ctx, s.Secret.DeepCopy(), create))
	case s.ConfigMap != nil:
		return errorOf(core.ConfigMaps(p.namespace).Create(ctx, s.ConfigMap.DeepCopy(), create))
	case s.Neighbour != nil:
		if err := p.createPod(ctx, "neighbour", *s.Neighbour); err != nil {
			return err
		}
		return errorOf(p.await(ctx, "neighbour", "Ready c=running"))
	case s.Create:
		return p.createPod(ctx, "pod", p.Spec)
	case s.Patch != "":
		patch, err := yaml.YAMLToJSON([]byte(s.Patch))
		if err != nil {
			return err
		}
		return errorOf(core.Pods(p.namespace).Patch(ctx, "pod", types.StrategicMergePatchType, patch,
			metav1.PatchOptions{}, strings.Fields(s.Via)...))
	case s.Delete != nil:
		return core.Pods(p.namespace).Delete(ctx, "pod", metav1.DeleteOptions{GracePeriodSeconds: s.Delete})
	}
	return nil
}

// createPod bypasses the scheduler. The finalizer keeps the last status of a deleted pod.
func (p *player) createPod(ctx context.Context, name string, spec corev1.PodSpec) error {
	spec.NodeName = p.node
	return errorOf(p.client.CoreV1().Pods(p.namespace).Create(ctx, &corev1.Pod{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Name: name, Finalizers: []string{"example.com/keep"},
		Annotations: map[string]string{"kubetest.io/simulate": cmp.Or(p.Simulate, "false")},
	}}, metav1.CreateOptions{}))
}

func (p *player) await(ctx context.Context, name, want string) (pod *corev1.Pod, err error) {
	err = framework.Poll(ctx, p.patience, want, func(ctx context.Context) (err error) {
		if pod, err = p.client.CoreV1().Pods(p.namespace).Get(ctx, name, metav1.GetOptions{}); err == nil && summary(pod) != want {
			return fmt.Errorf("%s\n%s", summary(pod), describe(pod))
		}
		return err
	})
	return pod, err
}

func (p *player) awaitEvent(ctx context.Context, reason string) (line string, err error) {
	if reason == "" {
		return "", nil
	}
	err = framework.Poll(ctx, p.patience, "the event "+reason, func(ctx context.Context) error {
		list, err := p.client.CoreV1().Events(p.namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=pod"})
		if err != nil {
			return err
		}
		var seen []string
		for _, e := range list.Items {
			// A busy kubelet's first look at an object can time out, which says nothing about the pod.
			if e.Reason == reason && !strings.Contains(e.Message, "failed to sync") {
				line = fmt.Sprintf("event %s %s from %s on %q: %s\n",
					e.Type, e.Reason, e.Source.Component, e.InvolvedObject.FieldPath, e.Message)
				return nil
			}
			seen = append(seen, e.Reason+": "+e.Message)
		}
		return fmt.Errorf("only %q", seen)
	})
	return line, err
}

func errorOf[T any](_ T, err error) error { return err }

// summary is what a step waits for. The head of testdata/scenarios.yaml explains it.
func summary(pod *corev1.Pod) string {
	status := &pod.Status
	words := []string{string(status.Phase)}
	for _, c := range status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == corev1.PodReady:
			words[0] = "Ready"
		case c.Type == corev1.PodResizePending || c.Type == corev1.PodResizeInProgress:
			words = append(words, cmp.Or(c.Reason, "Resizing"))
		case c.Type == corev1.PodReadyToStartContainers && (status.Phase == corev1.PodFailed || status.Phase == corev1.PodSucceeded):
			words = append(words, "(its sandbox is still up)")
		}
	}
	if status.Reason != "" {
		words = append(words, status.Reason)
	}
	if status.ObservedGeneration != pod.Generation && pod.DeletionTimestamp == nil {
		words = append(words, "(behind)")
	}
	for _, c := range containers(pod) {
		word := c.Name + "=running"
		if c.State.Waiting != nil {
			word = c.Name + "=" + c.State.Waiting.Reason
		} else if c.State.Terminated != nil {
			word = fmt.Sprint(c.Name, "=", c.State.Terminated.ExitCode)
		}
		if c.RestartCount > 0 {
			word += "+"
		}
		if c.Resources != nil && !c.Resources.Requests.Cpu().IsZero() {
			word += "@" + c.Resources.Requests.Cpu().String()
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func containers(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses)
}

// describe has all that is compared. Of addresses, IDs and times it has only whether they are set.
func describe(pod *corev1.Pod) string {
	var text strings.Builder
	s := &pod.Status
	fmt.Fprintf(&text, "%s %s %q qos=%s started=%v hostIP=%v\n",
		s.Phase, s.Reason, s.Message, s.QOSClass, s.StartTime != nil, s.HostIP != "")
	if s.Phase == corev1.PodRunning {
		fmt.Fprintf(&text, "podIP=%v onHost=%v\n", s.PodIP != "", s.PodIP == s.HostIP)
	}
	for _, c := range s.Conditions {
		fmt.Fprintf(&text, "%s=%s %s %q generation=%v\n", c.Type, c.Status, c.Reason, c.Message, c.ObservedGeneration > 0)
	}
	for _, c := range containers(pod) {
		if c.State.Running != nil {
			c.LastTerminationState = corev1.ContainerState{} // a kubelet forgets it as soon as it has removed the dead container
		}
		fmt.Fprintf(&text, "%s: %s, before %s, ready=%v started=%v id=%v\n", c.Name,
			describeState(c.State), describeState(c.LastTerminationState), c.Ready, c.Started != nil && *c.Started, c.ContainerID != "")
		details, _ := yaml.Marshal(corev1.ContainerStatus{
			Resources: c.Resources, AllocatedResources: c.AllocatedResources, VolumeMounts: c.VolumeMounts,
		})
		fmt.Fprintf(&text, "  %s\n", strings.Join(strings.Fields(string(details)), " "))
	}
	return text.String()
}

func describeState(state corev1.ContainerState) string {
	switch {
	case state.Running != nil:
		return "running"
	case state.Waiting != nil:
		return fmt.Sprintf("waiting %s %q", state.Waiting.Reason, state.Waiting.Message)
	case state.Terminated != nil:
		return fmt.Sprintf("exited %d %s %q", state.Terminated.ExitCode, state.Terminated.Reason, state.Terminated.Message)
	}
	return "nothing"
}

// accidents matches what differs from run to run and from machine to machine: generated names, sizes and the length of a back-off.
var accidents = regexp.MustCompile(`\([0-9a-f-]{36}\)|kube-api-access-\w+|(used|capacity): \d+|back-off \w+`)

func withoutAccidents(text string) string { return accidents.ReplaceAllString(text, "_") }
