package hollow

import (
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// leastGrace is what a kubelet always allows between SIGTERM and SIGKILL.
const leastGrace = 2 * time.Second

// stop is a container's graceful termination: the preStop hook, SIGTERM, and SIGKILL at the deadline.
type stop struct {
	deadline time.Time
	inHook   bool
	// signalled is when SIGTERM was sent.
	signalled time.Time
}

func (t *turn) gracePeriod() time.Duration {
	for _, grace := range []*int64{t.pod.DeletionGracePeriodSeconds, t.pod.Spec.TerminationGracePeriodSeconds} {
		if grace != nil {
			return seconds(*grace)
		}
	}
	return leastGrace
}

// beginStop only brings the deadline forward for a container that is stopping already.
func (t *turn) beginStop(m member, grace time.Duration, why string) {
	if m.stop != nil {
		m.stop.deadline = earlier(m.stop.deadline, t.now.Add(grace))
		return
	}
	t.host.event(t.pod, &m, corev1.EventTypeNormal, "Killing", why)
	m.stop, m.inPostStart = &stop{deadline: t.now.Add(grace)}, false
	if hooks := m.spec.Lifecycle; hooks != nil && hooks.PreStop != nil && grace > 0 {
		m.stop.inHook = true
		t.beginHook(m, hooks.PreStop)
	}
}

// replace stops a running container so that it starts again, whatever its restart policy.
func (t *turn) replace(m member, why string) {
	m.mustRestart = true
	t.beginStop(m, t.gracePeriod(), why)
}

// continueStop sends the signals that are due. Until the deadline, SIGTERM waits for the container's turn.
func (t *turn) continueStop(m member, itsTurn bool) {
	s := m.stop
	if s == nil {
		return
	}
	if s.inHook && t.hookIsOver(m) {
		s.inHook = false
		if err := m.process.observe(t.now).hookErr; err != nil {
			t.host.event(t.pod, &m, corev1.EventTypeWarning, "FailedPreStopHook", "PreStopHook failed: "+err.Error())
		}
	}
	if s.signalled.IsZero() && (itsTurn && !s.inHook || t.reached(s.deadline)) {
		s.signalled = t.now
		m.process.signal(t.now, syscall.SIGTERM)
	}
	if !s.signalled.IsZero() && t.reached(s.deadline) && t.reached(s.signalled.Add(leastGrace)) {
		m.process.signal(t.now, syscall.SIGKILL)
	}
	t.observe(m)
}

// stopAll stops the sidecars last, and in the reverse of their order.
func (t *turn) stopAll(grace time.Duration) {
	othersRun := false
	for _, m := range slices.Backward(t.members) {
		if m.ended != nil {
			m.waiting = complaint{} // for a restart that will not come
		}
		if m.process != nil {
			t.beginStop(m, grace, "Stopping container "+m.name)
			t.continueStop(m, m.role != sidecarContainer || !othersRun)
		}
		othersRun = othersRun || m.process != nil
	}
}

func (t *turn) killAll() {
	for _, m := range t.members {
		if m.process != nil {
			m.process.signal(t.now, syscall.SIGKILL)
			t.observe(m)
		}
	}
}
