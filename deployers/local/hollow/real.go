package hollow

import (
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// eagerProbe is how often a container that has never been ready is asked, as the API allows.
const eagerProbe = 200 * time.Millisecond

// realProcess follows a Runtime's container and runs its probes.
type realProcess struct {
	container Container
	// life ends with the container.
	life    context.Context
	began   time.Time
	changed func()
	// unhealthy is told of each failed probe.
	unhealthy func(kind string, err error)

	mu   sync.Mutex
	seen observation
}

// follow calls changed whenever an observation would differ from the one before.
func follow(container Container, spec *corev1.Container, changed func(), unhealthy func(kind string, err error)) *realProcess {
	life, end := context.WithCancel(context.Background())
	p := &realProcess{container: container, life: life, began: time.Now(), changed: changed, unhealthy: unhealthy}
	p.seen.started = spec.StartupProbe == nil
	p.seen.ready = p.seen.started && spec.ReadinessProbe == nil
	go func() {
		ended := container.Wait()
		end()
		p.update(func(seen *observation) { seen.exit = &exit{Exit: ended, at: time.Now()} })
	}()
	go p.runProbes(spec.DeepCopy())
	return p
}

func (p *realProcess) runProbes(spec *corev1.Container) {
	if probe := spec.StartupProbe; probe != nil {
		passed := false
		p.probe("Startup", probe, func(ok bool) (more bool) {
			passed = ok
			p.update(func(seen *observation) {
				if seen.started, seen.ready = ok, ok && spec.ReadinessProbe == nil; !ok {
					seen.failedProbe = probe
				}
			})
			return false
		})
		if !passed {
			return
		}
	}
	if probe := spec.LivenessProbe; probe != nil {
		go p.probe("Liveness", probe, func(ok bool) (more bool) {
			if !ok {
				p.update(func(seen *observation) { seen.failedProbe = probe })
			}
			return ok
		})
	}
	if probe := spec.ReadinessProbe; probe != nil {
		p.probe("Readiness", probe, func(ok bool) (more bool) {
			p.update(func(seen *observation) { seen.ready = ok })
			return true
		})
	}
}

// probe tries a probe on its schedule, and tells decided each time that a threshold is reached, until that wants no more.
func (p *realProcess) probe(kind string, probe *corev1.Probe, decided func(ok bool) (more bool)) {
	period := seconds(max(probe.PeriodSeconds, 1))
	// Extra tries count when they pass and not when they fail, so they only shorten the wait for a first success.
	eager := kind != "Liveness" && probe.SuccessThreshold <= 1
	var passes, failures int32
	due := p.began.Add(initialDelay(probe))
	for next := due; p.sleepUntil(next); {
		regular := !time.Now().Before(due)
		if regular {
			due = time.Now().Add(period)
		}
		ctx, cancel := context.WithTimeout(p.life, seconds(max(probe.TimeoutSeconds, 1)))
		err := p.container.Probe(ctx, probe.ProbeHandler)
		cancel()
		switch {
		case p.life.Err() != nil:
			return
		case err == nil:
			if eager, passes, failures = false, passes+1, 0; passes == max(probe.SuccessThreshold, 1) && !decided(true) {
				return
			}
		case regular:
			p.unhealthy(kind, err)
			if passes, failures = 0, failures+1; failures == max(probe.FailureThreshold, 1) && !decided(false) {
				return
			}
		}
		if next = due; eager {
			next = earlier(due, time.Now().Add(max(eagerProbe, time.Since(p.began)/10)))
		}
	}
}

func (p *realProcess) sleepUntil(at time.Time) (alive bool) {
	select {
	case <-p.life.Done():
		return false
	case <-time.After(time.Until(at)):
		return true
	}
}

func (p *realProcess) update(change func(*observation)) {
	p.mu.Lock()
	change(&p.seen)
	p.mu.Unlock()
	p.changed()
}

func (p *realProcess) observe(time.Time) observation {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.seen
}

func (p *realProcess) runHook(action corev1.ProbeHandler) {
	p.update(func(seen *observation) { seen.inHook, seen.hookErr = true, nil })
	go func() {
		err := p.container.Probe(p.life, action)
		if errors.Is(err, ErrHTTPStatus) {
			err = nil
		}
		p.update(func(seen *observation) { seen.inHook, seen.hookErr = false, err })
	}()
}

func (p *realProcess) signal(_ time.Time, signal syscall.Signal) { p.container.Signal(signal) }
