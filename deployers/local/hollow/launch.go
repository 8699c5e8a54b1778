package hollow

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers"
)

// launch really runs a container whose image the runtime was given. It simulates any other
// if that is declared. The rest are pulled, where the runtime pulls, or else wait.
func (t *tenant) launch(ctx context.Context, pod *corev1.Pod, m member, now time.Time) (run, error) {
	image := m.spec.Image
	if !imageGrammar().MatchString(image) {
		return run{}, complaint{"InvalidImageName", fmt.Sprintf(
			"Failed to apply default image tag %q: couldn't parse image name %[1]q: invalid reference format", image)}
	}
	simulation := t.fleet.currentSimulation()
	if runtime := t.fleet.runtime; runtime != nil {
		if _, given := runtime.ImageID(image); given {
			return t.launchReal(ctx, pod, m, now)
		}
		if runtime.Pulls() && !isDeclared(pod, m.spec, m.role, simulation) {
			if err := t.pulled(pod, m, now); err != nil {
				return run{}, err
			}
			return t.launchReal(ctx, pod, m, now)
		}
	}
	b, undeclared := behaviourOf(pod, m.spec, m.role, simulation)
	if b.waiting != "" {
		return run{}, complaint{b.waiting, fmt.Sprintf("a simulate rule keeps container %q (image %s) waiting", m.name, image)}
	}
	if err := checkConfig(ctx, t.fleet.client, pod, m.spec); err != nil {
		return run{}, t.retryIfHeld(err)
	}
	if undeclared != nil {
		return run{}, complaint{deployers.ReasonNotSimulated, undeclared.Error()}
	}
	t.event(pod, &m, corev1.EventTypeNormal, "Started", fmt.Sprintf("Started container %s, which is simulated: it %v", m.name, b))
	return run{simulate(b, m.spec, now), containerID("hollow", pod, m), image}, nil
}

// resume keeps a container running even if its declaration has gone.
func (t *tenant) resume(pod *corev1.Pod, m member) process {
	b, err := behaviourOf(pod, m.spec, m.role, t.fleet.currentSimulation())
	if err != nil || b.waiting != "" {
		b = behaviour{forever: true}
	}
	return simulate(b, m.spec, m.startedAt)
}

func containerID(scheme string, pod *corev1.Pod, m member) string {
	return fmt.Sprintf("%s://%s-%s-%d", scheme, pod.UID, m.name, m.attempt())
}

func (t *tenant) launchReal(ctx context.Context, pod *corev1.Pod, m member, now time.Time) (run, error) {
	process, err := t.startReal(ctx, pod, m, now)
	if err != nil {
		return run{}, t.retryIfHeld(err)
	}
	return run{process, containerID("real", pod, m), t.sandbox.ImageID(m.spec.Image)}, nil
}

func (t *tenant) startReal(ctx context.Context, pod *corev1.Pod, m member, now time.Time) (process, error) {
	if err := checkConfig(ctx, t.fleet.client, pod, m.spec); err != nil {
		return nil, err
	}
	if err := t.openSandbox(ctx, pod); err != nil {
		return nil, err
	}
	container, err := t.sandbox.Start(ctx, m.spec, m.attempt())
	switch {
	case errors.Is(err, ErrConfig):
		return nil, complaint{configError, err.Error()}
	case err != nil && ctx.Err() != nil:
		return nil, err
	case err != nil:
		t.event(pod, &m, corev1.EventTypeWarning, "Failed", "Error: "+err.Error())
		return &simulatedProcess{end: &exit{Exit: Exit{Code: startErrorCode, Message: err.Error()}, reason: "StartError", at: now}}, nil
	}
	t.event(pod, &m, corev1.EventTypeNormal, "Started", "Started container "+m.name)
	return follow(container, m.spec, func() { t.fleet.podQueue.Add(t) }, func(kind string, err error) {
		t.event(pod, &m, corev1.EventTypeWarning, "Unhealthy", fmt.Sprintf("%s probe failed: %v", kind, err))
	}), nil
}

func (t *tenant) openSandbox(ctx context.Context, pod *corev1.Pod) error {
	if t.sandbox != nil {
		return nil
	}
	node, err := t.fleet.client.CoreV1().Nodes().Get(ctx, t.node, metav1.GetOptions{})
	if err != nil {
		return err
	}
	sandbox, err := t.fleet.runtime.NewSandbox(ctx, pod.DeepCopy(), node)
	if err != nil {
		return complaint{failedMount, err.Error()}
	}
	t.sandbox = sandbox
	t.fleet.sandboxes.Store(t, sandbox)
	return nil
}

func (t *tenant) closeSandbox() error {
	t.sandbox = nil
	if sandbox, open := t.fleet.sandboxes.LoadAndDelete(t); open {
		return sandbox.(Sandbox).Close()
	}
	return nil
}

// retryIfHeld has the pod looked at again if err is a complaint, since nothing announces that what it lacks has appeared.
func (t *tenant) retryIfHeld(err error) error {
	if errors.As(err, new(complaint)) {
		t.fleet.podQueue.AddAfter(t, min(max(time.Since(t.created)/10, 100*time.Millisecond), 5*time.Second))
	}
	return err
}
