package hollow

import (
	"context"
	"errors"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// timedContainer passes its probes between two moments of its life.
type timedContainer struct {
	began     time.Time
	from, to  time.Duration
	signalled chan struct{}
}

func (c timedContainer) Wait() Exit            { <-c.signalled; return Exit{Code: terminatedCode} }
func (c timedContainer) Signal(syscall.Signal) { close(c.signalled) }

func (c timedContainer) Probe(context.Context, corev1.ProbeHandler) error {
	if age := time.Since(c.began); age < c.from || age >= c.to {
		return errors.New("connection refused")
	}
	return nil
}

func TestProbesOfARealContainerKeepTheirThresholds(t *testing.T) {
	type moment struct {
		at                     time.Duration
		started, ready, failed bool
	}
	probe := func(failures int32) *corev1.Probe {
		return &corev1.Probe{PeriodSeconds: 10, FailureThreshold: failures}
	}
	for name, test := range map[string]struct {
		spec    corev1.Container
		from    time.Duration
		moments []moment
	}{
		"ready soon after the first success, and unready after two failures": {
			corev1.Container{ReadinessProbe: probe(2)}, time.Second,
			[]moment{{0, true, false, false}, {
				2 * time.Second, true, true, false,
			}, {49 * time.Second, true, true, false}, {51 * time.Second, true, false, false}},
		},
		"dead after three failures": {
			corev1.Container{LivenessProbe: probe(3)}, 0,
			[]moment{{59 * time.Second, true, true, false}, {61 * time.Second, true, true, true}},
		},
		"the startup probe holds the others back": {
			corev1.Container{StartupProbe: probe(4), LivenessProbe: probe(1)}, 25 * time.Second,
			[]moment{{24 * time.Second, false, false, false}, {31 * time.Second, true, true, false}},
		},
		"too slow a start": {
			corev1.Container{StartupProbe: probe(2)}, 25 * time.Second,
			[]moment{{9 * time.Second, false, false, false}, {11 * time.Second, false, false, true}},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			c := timedContainer{time.Now(), test.from, 35 * time.Second, make(chan struct{})}
			p := follow(c, &test.spec, func() {}, func(string, error) {})
			for _, want := range test.moments {
				time.Sleep(time.Until(c.began.Add(want.at)))
				synctest.Wait()
				seen := p.observe(time.Now())
				if got := (moment{want.at, seen.started, seen.ready, seen.failedProbe != nil}); got != want {
					t.Errorf("%s: %+v, want %+v", name, got, want)
				}
			}
			p.signal(time.Now(), syscall.SIGTERM)
			if synctest.Wait(); p.observe(time.Now()).exit.Code != terminatedCode {
				t.Errorf("%s: the exit code was lost", name)
			}
		})
	}
}
