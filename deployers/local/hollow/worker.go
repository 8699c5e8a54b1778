package hollow

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// host is what a worker needs of its pod's node.
type host interface {
	// reserve takes the room that a pod asks for, in place of what it had, or returns why there is none.
	reserve(ctx context.Context, pod *corev1.Pod, purpose purpose) (complaint, error)
	// prepare readies a pod's volumes and returns its address, or "" while the pod has to wait.
	prepare(ctx context.Context, pod *corev1.Pod) (podIP string, err error)
	// launch starts a container. One that has to wait gets a complaint as its error.
	launch(ctx context.Context, pod *corev1.Pod, m member, now time.Time) (run, error)
	// resume continues a simulated container that an earlier fleet started.
	resume(pod *corev1.Pod, m member) process
	// event is about a container, or about the pod if m is nil.
	event(pod *corev1.Pod, m *member, kind, reason, message string)
}

// complaint is why something is not so. The zero value means that it is.
type complaint struct{ reason, message string }

func (c complaint) Error() string { return c.message }

// worker is a kubelet's knowledge of one pod, from which the pod's status follows.
type worker struct {
	host     host
	features features

	startTime metav1.Time // zero until the pod is admitted or refused
	refusal   complaint
	hostIP    string
	podIP     string
	// initialized says that the regular containers' turn has come.
	initialized bool
	containers  []*container
	// resources are the pod-level ones that the node has granted.
	resources     *corev1.ResourceRequirements
	resizePending complaint
	restartingAll bool
	// stopping says that no container will start again. A failure makes the pod Failed, however they end.
	stopping bool
	failure  complaint
}

// turn is one look at a pod.
type turn struct {
	*worker
	pod     *corev1.Pod
	members []member
	now     time.Time
	// wake, if not zero, is when the pod needs another turn even if nothing else happens.
	wake time.Time
}

// advance does all that is due for a pod, and returns its status and when to come back.
// With an error it still returns a status, unless the pod is yet to be admitted.
func (w *worker) advance(ctx context.Context, pod *corev1.Pod, now time.Time) (*corev1.PodStatus, time.Time, error) {
	t := &turn{worker: w, pod: pod, now: now}
	t.listMembers()
	if w.startTime.IsZero() {
		if err := t.admit(ctx); err != nil {
			return nil, time.Time{}, err
		}
	}
	if w.refusal.reason != "" {
		return t.refusedStatus(), time.Time{}, nil
	}
	for _, m := range t.members {
		t.observe(m)
	}
	var err error
	if !t.shouldStop() {
		err = t.run(ctx)
	}
	if t.shouldStop() {
		t.stopAll(t.gracePeriod())
	}
	return t.status(), t.wake, err
}

func (t *turn) admit(ctx context.Context) (err error) {
	if t.pod.Status.StartTime != nil || finished(t.pod) {
		return t.adopt(ctx)
	}
	if t.pod.DeletionTimestamp == nil {
		if t.refusal, err = t.host.reserve(ctx, t.pod, forAdmission); err != nil {
			return err
		}
	}
	if t.refusal.reason != "" {
		t.host.event(t.pod, nil, corev1.EventTypeWarning, t.refusal.reason, t.refusal.message)
	}
	t.startTime, t.resources = stamp(t.now), t.pod.Spec.Resources
	return nil
}

// adopt takes up a pod where its status says that an earlier fleet left it.
func (t *turn) adopt(ctx context.Context) error {
	status := &t.pod.Status
	if _, err := t.host.reserve(ctx, t.pod, forAdoption); err != nil {
		return err
	}
	t.startTime, t.podIP, t.resources = stamp(t.now), status.PodIP, t.pod.Spec.Resources
	if status.StartTime != nil {
		t.startTime = *status.StartTime
	}
	reported := slices.Concat(status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses)
	if finished(t.pod) && len(reported) == 0 {
		t.refusal = complaint{"Finished", "it had finished before its node saw it"}
	}
	for _, m := range t.members {
		at := slices.IndexFunc(reported, func(s corev1.ContainerStatus) bool { return s.Name == m.name && s.ContainerID != "" })
		if at < 0 {
			continue
		}
		s := reported[at]
		m.id, m.imageID, m.image, m.restarts = s.ContainerID, s.ImageID, s.Image, s.RestartCount
		m.ended, m.previous = s.State.Terminated, s.LastTerminationState.Terminated
		t.initialized = t.initialized || m.role == mainContainer
		switch {
		case s.State.Running != nil:
			m.startedAt = s.State.Running.StartedAt.Time
			m.process = t.host.resume(t.pod, m)
		case s.State.Waiting != nil:
			m.ended, m.previous, m.backOff = m.previous, nil, firstBackOff
		}
	}
	return nil
}

// shouldStop decides whether the pod's containers have had their time.
func (t *turn) shouldStop() bool {
	switch deadline := t.pod.Spec.ActiveDeadlineSeconds; {
	case t.stopping:
	case t.pod.DeletionTimestamp != nil || finished(t.pod) || t.workIsOver():
		t.stopping = true
	case deadline != nil && t.reached(t.startTime.Add(seconds(*deadline))):
		t.stopping, t.failure = true, complaint{"DeadlineExceeded", "Pod was active on the node longer than the specified deadline"}
		t.host.event(t.pod, nil, corev1.EventTypeNormal, t.failure.reason, t.failure.message)
	}
	return t.stopping
}

// workIsOver reports whether an init container has failed for good, or every regular container has ended for good.
func (t *turn) workIsOver() bool {
	over := true
	for _, m := range t.members {
		final := m.ended != nil && !t.restartingAll && !t.willRestart(m)
		switch m.role {
		case initContainer:
			if final && m.ended.ExitCode != 0 {
				return true
			}
		case mainContainer:
			over = over && final
		}
	}
	return over
}

// run starts the containers whose turn it is.
func (t *turn) run(ctx context.Context) (err error) {
	if err := t.resize(ctx); err != nil {
		return err
	}
	if t.podIP == "" {
		if t.podIP, err = t.host.prepare(ctx, t.pod); t.podIP == "" {
			return err
		}
	}
	t.setAddresses(&t.pod.Status) // for the downward API of real containers
	if t.restartingAll && !t.restartAll() {
		return nil
	}
	due := true
	for _, m := range t.members {
		t.initialized = t.initialized || due && m.role == mainContainer
		if m.role == initContainer && t.initialized {
			continue
		}
		if due || m.role == ephemeralContainer || t.initialized && m.id != "" {
			if err := t.keepRunning(ctx, m); err != nil {
				return err
			}
		}
		switch {
		case t.restartingAll:
			t.wake = t.now
			return nil
		case m.role == initContainer:
			due = due && m.succeeded()
		case m.role == sidecarContainer && !t.initialized:
			due = due && m.started
		default:
			due = due && !m.inPostStart
		}
	}
	return nil
}

// restartAll kills every container. Once all have ended it sets the pod back to its first init container.
func (t *turn) restartAll() (done bool) {
	if t.killAll(); t.anyRunning() {
		return false
	}
	for _, m := range t.members {
		m.mustRestart = m.ended != nil && m.role != ephemeralContainer
	}
	t.restartingAll, t.initialized = false, false
	return true
}

func (w *worker) anyRunning() bool {
	return slices.ContainsFunc(w.containers, func(c *container) bool { return c.process != nil })
}

// reached reports whether a time has come, and otherwise asks for a turn then.
func (t *turn) reached(at time.Time) bool {
	if t.now.Before(at) {
		t.wake = earlier(t.wake, at)
		return false
	}
	return true
}

// stamp drops the fraction of a second, as the API does.
func stamp(at time.Time) metav1.Time { return metav1.NewTime(at.Truncate(time.Second)) }

func finished(pod *corev1.Pod) bool { return ended(pod.Status.Phase) }

func ended(phase corev1.PodPhase) bool {
	return phase == corev1.PodSucceeded || phase == corev1.PodFailed
}
