package hollow

import (
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Exit codes of a process that a signal ended, and of one that could not be started.
const (
	startErrorCode = 128
	killedCode     = 137
	terminatedCode = 143
)

// process is one run of a container, simulated or real. No method blocks.
type process interface {
	observe(now time.Time) observation
	// runHook begins an exec or httpGet hook, whose end an observation shows.
	runHook(action corev1.ProbeHandler)
	signal(now time.Time, signal syscall.Signal)
}

// observation is a process's state at one moment.
type observation struct {
	exit *exit
	// started and ready are what the startup and readiness probes say.
	started, ready bool
	// failedProbe is the liveness or startup probe that has reached its failure threshold.
	failedProbe *corev1.Probe
	inHook      bool
	hookErr     error
	// next, if not zero, is when the state changes by itself.
	next time.Time
}

type exit struct {
	Exit
	reason string
	at     time.Time
}

// simulatedProcess acts out a behaviour. Its hooks succeed at once, and its probes pass after their initial delays.
type simulatedProcess struct {
	behaviour          behaviour
	startedAt, readyAt time.Time
	// end is nil while no end is in sight.
	end *exit
}

func simulate(b behaviour, c *corev1.Container, began time.Time) *simulatedProcess {
	p := &simulatedProcess{behaviour: b, startedAt: began.Add(initialDelay(c.StartupProbe))}
	p.readyAt = began.Add(max(b.readyAfter, initialDelay(c.StartupProbe), initialDelay(c.ReadinessProbe)))
	if !b.forever {
		p.end = &exit{Exit: Exit{Code: b.exitCode}, reason: b.reason, at: began.Add(b.lifetime)}
	}
	return p
}

func (p *simulatedProcess) observe(now time.Time) observation {
	var seen observation
	reached := func(at time.Time) bool {
		if now.Before(at) {
			seen.next = earlier(seen.next, at)
		}
		return !now.Before(at)
	}
	if p.end != nil && reached(p.end.at) {
		return observation{exit: p.end}
	}
	started, ready := reached(p.startedAt), !p.behaviour.unready && reached(p.readyAt)
	seen.started, seen.ready = started, ready
	return seen
}

func (p *simulatedProcess) runHook(corev1.ProbeHandler) {}

func (p *simulatedProcess) signal(now time.Time, signal syscall.Signal) {
	end := &exit{Exit: Exit{Code: killedCode}, at: now}
	if signal != syscall.SIGKILL {
		if p.behaviour.ignoresTerm {
			return
		}
		end.Code, end.at = p.behaviour.stopCode, now.Add(p.behaviour.stopAfter)
	}
	if p.end == nil || end.at.Before(p.end.at) {
		p.end = end
	}
}

func initialDelay(probe *corev1.Probe) time.Duration {
	if probe == nil {
		return 0
	}
	return seconds(probe.InitialDelaySeconds)
}

func seconds[N int32 | int64](n N) time.Duration {
	const century = 100 * 365 * 24 * 3600 // longer ones would overflow
	return time.Duration(min(int64(n), century)) * time.Second
}

// earlier takes the zero time for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
