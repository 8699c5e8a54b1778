package hollow

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// failedPullShown is how long a container shows ErrImagePull. A kubelet shows it until it next looks at the pod.
const failedPullShown = 2 * time.Second

// pull is the fetching of one container's image, over all its attempts.
type pull struct {
	image string
	// ended is closed when the latest attempt has set err and at.
	ended   chan struct{}
	err     error
	at      time.Time
	backOff time.Duration
}

// pulled returns nil when the runtime has a container's image as its pull policy asks. Until
// then it returns a complaint, which is the zero one while the image is on its way.
func (t *tenant) pulled(pod *corev1.Pod, m member, now time.Time) error {
	image, policy := m.spec.Image, m.spec.ImagePullPolicy
	if m.pull == nil || m.pull.image != image {
		m.pull = nil
		switch present := t.fleet.runtime.HasPulled(image); {
		case present && policy != corev1.PullAlways:
			t.event(pod, &m, corev1.EventTypeNormal, "Pulled", fmt.Sprintf("Container image %q already present on machine", image))
			m.pull = &pull{image: image}
		case policy == corev1.PullNever:
			return t.retryIfHeld(complaint{neverPull, fmt.Sprintf("Container image %q is not present with pull policy of Never", image)})
		default:
			m.pull = t.beginPull(pod, m, firstBackOff)
		}
	}
	p := m.pull
	if p.ended == nil {
		return nil
	}
	select {
	case <-p.ended:
	default:
		if p.backOff > firstBackOff { // a further attempt
			return m.waiting
		}
		return complaint{}
	}
	switch since := now.Sub(p.at); {
	case p.err == nil:
		return nil
	case since < failedPullShown:
		t.fleet.podQueue.AddAfter(t, failedPullShown-since)
		return complaint{"ErrImagePull", p.err.Error()}
	case since < p.backOff:
		t.fleet.podQueue.AddAfter(t, p.backOff-since)
		return complaint{"ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q: ErrImagePull: %v", image, p.err)}
	}
	m.pull = t.beginPull(pod, m, min(2*p.backOff, longestBackOff))
	return m.waiting
}

// beginPull has the pod looked at again when the attempt has ended.
func (t *tenant) beginPull(pod *corev1.Pod, m member, backOff time.Duration) *pull {
	pod, p := pod.DeepCopy(), &pull{image: m.spec.Image, ended: make(chan struct{}), backOff: backOff}
	t.event(pod, &m, corev1.EventTypeNormal, "Pulling", fmt.Sprintf("Pulling image %q", p.image))
	go func() {
		defer t.fleet.podQueue.Add(t)
		defer close(p.ended)
		began := time.Now()
		size, err := t.fleet.runtime.Pull(pod, p.image)
		if p.err, p.at = err, time.Now(); err != nil {
			t.event(pod, &m, corev1.EventTypeWarning, "Failed", fmt.Sprintf("Failed to pull image %q: %v", p.image, err))
			return
		}
		t.event(pod, &m, corev1.EventTypeNormal, "Pulled", fmt.Sprintf("Successfully pulled image %q in %v. Image size: %d bytes.",
			p.image, p.at.Sub(began).Round(time.Millisecond), size))
	}()
	return p
}
