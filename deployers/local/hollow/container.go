package hollow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

type role int

const (
	mainContainer role = iota
	initContainer
	sidecarContainer
	ephemeralContainer
)

// These are a kubelet's defaults.
const (
	firstBackOff   = 10 * time.Second
	longestBackOff = 5 * time.Minute
	// A container that ran for healthyRun starts its back-off afresh.
	healthyRun = 10 * time.Minute
)

// run is a container that has been launched.
type run struct {
	process     process // nil once it has ended
	id, imageID string
}

// container is a worker's record of one container, over all its runs.
type container struct {
	name string
	run
	image     string
	startedAt time.Time
	restarts  int32
	// resources are those that the node has granted.
	resources corev1.ResourceRequirements

	started, ready bool
	inPostStart    bool
	// sleepsUntil is the end of a sleep hook.
	sleepsUntil time.Time
	stop        *stop

	// ended is how the latest run ended, and previous how the one before it did.
	ended, previous *corev1.ContainerStateTerminated
	endedAt         time.Time
	backOff         time.Duration
	// mustRestart overrides the restart policy for one restart.
	mustRestart bool
	// waiting is why the container does not start now.
	waiting complaint
	// pull is nil unless the image of the next run has been asked for.
	pull *pull
}

func (c *container) succeeded() bool {
	return c.ended != nil && c.ended.ExitCode == 0 && !c.mustRestart
}

// member is a container with its present specification.
type member struct {
	*container
	spec *corev1.Container
	role role
}

// listMembers lists the pod's containers in the order in which they start.
func (t *turn) listMembers() {
	add := func(spec *corev1.Container, role role) {
		at := slices.IndexFunc(t.containers, func(c *container) bool { return c.name == spec.Name })
		if at < 0 {
			at, t.containers = len(t.containers), append(t.containers, &container{name: spec.Name, resources: spec.Resources})
		}
		t.members = append(t.members, member{t.containers[at], spec, role})
	}
	for i := range t.pod.Spec.InitContainers {
		spec, role := &t.pod.Spec.InitContainers[i], initContainer
		if isSidecar(spec) {
			role = sidecarContainer
		}
		add(spec, role)
	}
	for i := range t.pod.Spec.Containers {
		add(&t.pod.Spec.Containers[i], mainContainer)
	}
	for i := range t.pod.Spec.EphemeralContainers {
		add((*corev1.Container)(&t.pod.Spec.EphemeralContainers[i].EphemeralContainerCommon), ephemeralContainer)
	}
}

func isSidecar(init *corev1.Container) bool {
	return init.RestartPolicy != nil && *init.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

// observe brings a container's record up to date with its process.
func (t *turn) observe(m member) {
	if m.process == nil {
		return
	}
	seen := m.process.observe(t.now)
	if seen.exit != nil {
		t.recordExit(m, seen.exit)
		return
	}
	t.wake = earlier(t.wake, seen.next)
	if m.inPostStart && t.hookIsOver(m) {
		if m.inPostStart = false; seen.hookErr != nil {
			t.host.event(t.pod, &m, corev1.EventTypeWarning, "FailedPostStartHook", "PostStartHook failed: "+seen.hookErr.Error())
			t.beginStop(m, t.gracePeriod(), "FailedPostStartHook")
			return
		}
	}
	m.started, m.ready = seen.started && !m.inPostStart, seen.ready && !m.inPostStart
	if probe := seen.failedProbe; probe != nil && m.stop == nil && !m.inPostStart && !t.stopping {
		kind, grace := "startup", t.gracePeriod()
		if seen.started {
			kind = "liveness"
		}
		if probe.TerminationGracePeriodSeconds != nil {
			grace = seconds(*probe.TerminationGracePeriodSeconds)
		}
		t.beginStop(m, grace, fmt.Sprintf("Container %s failed %s probe", m.name, kind))
	}
}

func (t *turn) recordExit(m member, end *exit) {
	reason := "Completed"
	if end.Code != 0 {
		reason = "Error"
	}
	m.ended = &corev1.ContainerStateTerminated{
		ExitCode: end.Code, Reason: cmp.Or(end.reason, reason), Message: end.Message,
		StartedAt: stamp(m.startedAt), FinishedAt: stamp(end.at), ContainerID: m.id,
	}
	m.process, m.stop, m.endedAt = nil, nil, end.at
	m.started, m.ready, m.inPostStart = false, false, false
	if end.at.Sub(m.startedAt) >= healthyRun {
		m.backOff = 0
	}
	if restartAction(m.spec, end.Code) == corev1.ContainerRestartRuleActionRestartAllContainers && !t.stopping {
		t.restartingAll = true
	}
}

// keepRunning starts, replaces and restarts a container as its specification asks.
func (t *turn) keepRunning(ctx context.Context, m member) error {
	if m.id != "" && m.image != m.spec.Image {
		m.image, m.backOff = m.spec.Image, 0
		if m.process != nil {
			t.replace(m, fmt.Sprintf("Container %s definition changed, will be restarted", m.name))
		}
	}
	t.continueStop(m, true)
	for m.process == nil && !t.restartingAll && (m.ended == nil || t.willRestart(m)) {
		if m.ended != nil && !t.reached(m.endedAt.Add(m.backOff)) {
			pod := fullName(t.pod)
			message := fmt.Sprintf("back-off %v restarting failed container=%s pod=%s", m.backOff, m.name, pod)
			if m.wait(complaint{"CrashLoopBackOff", message}) {
				t.host.event(t.pod, &m, corev1.EventTypeWarning, "BackOff",
					fmt.Sprintf("Back-off restarting failed container %s in pod %s", m.name, pod))
			}
			return nil
		}
		launched, err := t.host.launch(ctx, t.pod, m, t.now)
		if why, waits := errors.AsType[complaint](err); waits {
			if m.wait(why) && why != (complaint{}) {
				reason, message := waitingEvent(why)
				t.host.event(t.pod, &m, corev1.EventTypeWarning, reason, message)
			}
			return nil
		}
		if err != nil {
			return err
		}
		t.begin(m, launched)
	}
	return nil
}

// wait records why a container waits, and reports whether that is news.
func (c *container) wait(why complaint) (changed bool) {
	changed, c.waiting = c.waiting != why, why
	return changed
}

// attempt is the restart count of the container's next run.
func (c *container) attempt() int32 {
	if c.id == "" {
		return 0
	}
	return c.restarts + 1
}

func (t *turn) begin(m member, launched run) {
	if m.id != "" {
		m.backOff = min(max(2*m.backOff, firstBackOff), longestBackOff)
	}
	m.restarts, m.pull = m.attempt(), nil
	m.run, m.image, m.startedAt = launched, m.spec.Image, t.now
	m.previous, m.ended, m.waiting, m.mustRestart = m.ended, nil, complaint{}, false
	if hooks := m.spec.Lifecycle; hooks != nil && hooks.PostStart != nil {
		m.inPostStart = true
		t.beginHook(m, hooks.PostStart)
	}
	t.observe(m)
	t.continueStop(m, true)
}

func (t *turn) beginHook(m member, hook *corev1.LifecycleHandler) {
	m.sleepsUntil = time.Time{}
	switch {
	case hook.Sleep != nil:
		m.sleepsUntil = t.now.Add(seconds(hook.Sleep.Seconds))
	case hook.Exec != nil || hook.HTTPGet != nil:
		m.process.runHook(corev1.ProbeHandler{Exec: hook.Exec, HTTPGet: hook.HTTPGet})
	}
}

func (t *turn) hookIsOver(m member) bool {
	return t.reached(m.sleepsUntil) && !m.process.observe(t.now).inHook
}

// willRestart is for a container that has ended.
func (t *turn) willRestart(m member) bool {
	code := m.ended.ExitCode
	switch {
	case m.role == ephemeralContainer:
		return false
	case m.mustRestart || m.role == sidecarContainer || restartAction(m.spec, code) != "":
		return true
	}
	policy := restartPolicy(t.pod, m.spec)
	return policy != corev1.RestartPolicyNever && code != 0 || policy == corev1.RestartPolicyAlways && m.role == mainContainer
}

func restartPolicy(pod *corev1.Pod, c *corev1.Container) corev1.RestartPolicy {
	if c.RestartPolicy != nil {
		return corev1.RestartPolicy(*c.RestartPolicy)
	}
	return pod.Spec.RestartPolicy
}

// restartAction returns the action of the first restart rule that matches an exit code, if any does.
func restartAction(c *corev1.Container, code int32) corev1.ContainerRestartRuleAction {
	for _, rule := range c.RestartPolicyRules {
		if on := rule.ExitCodes; on != nil &&
			slices.Contains(on.Values, code) == (on.Operator == corev1.ContainerRestartRuleOnExitCodesOpIn) {
			return rule.Action
		}
	}
	return ""
}
