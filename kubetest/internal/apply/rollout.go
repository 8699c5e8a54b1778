package apply

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubetest/kubetest/artifacts/events"
)

const (
	parallel = 8
	// crashes is how often a container must exit to end a step.
	crashes = 3
	// quietTime keeps a likely cause off the console while it is still the usual course of a start.
	quietTime = 3 * time.Second
)

// rollout is one step's way to being ready. It goes in rounds: each applies what can be applied, and then looks at all that is not ready.
type rollout struct {
	*session
	step  Step
	items []*item
	// repeats says that the step has been begun before.
	repeats bool
	// ofChart says that Helm takes back what the step held before.
	ofChart bool
	// release is the entry.Release of the items that are watched.
	release string
	// toTheEnd waits for a Pod to end, and not only to be ready.
	toTheEnd bool
	// deadline is set if the step's time began before the rollout did.
	deadline time.Time
	nonce    string // sets its probes of webhooks apart from earlier ones

	// accepted counts the objects that the server has taken in this round.
	accepted atomic.Int64
	// stuck says that the last round found only simulated programs.
	stuck    bool
	routes   routes
	progress string
	warnings int
}

func (s *session) newRollout(step Step) *rollout {
	return &rollout{session: s, step: step, nonce: rand.Text()}
}

var errFinal = errors.New("a problem is final")

func (r *rollout) run(ctx context.Context) error {
	defer r.removeHookProbes(ctx)
	limited, cancel := context.WithDeadline(ctx, cmp.Or(r.deadline, time.Now().Add(r.step.Timeout)))
	defer cancel()
	err := poll(limited, r.round)
	if failure := r.recordOutcome(r.items); failure != nil {
		return failure
	}
	switch {
	case err == nil:
		return r.releaseLeasesOfLeavers(ctx)
	case ctx.Err() != nil && len(r.unready()) > 0:
		return fmt.Errorf("%w; last saw: %s", context.Cause(ctx), r.explain(ctx, "", r.unready()).Error())
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, errFinal):
		return r.explain(ctx, "", r.filter(func(it *item) bool { return it.has(final) }))
	case limited.Err() != nil:
		return r.explain(ctx, fmt.Sprintf("not ready after %v: ", r.step.Timeout), r.unready())
	}
	return events.Classify(events.Infrastructure, err)
}

func poll(ctx context.Context, done wait.ConditionWithContextFunc) error {
	pace := wait.Backoff{Duration: 20 * time.Millisecond, Factor: 1.05, Steps: 1000, Cap: 250 * time.Millisecond}
	return pace.DelayFunc().Until(ctx, true, true, done)
}

func (r *rollout) round(ctx context.Context) (done bool, err error) {
	r.accepted.Store(0)
	if err := r.applyStage(ctx, definitions); err != nil {
		return false, err
	}
	r.inspect(ctx, func(it *item) bool { return it.stage == definitions })
	// Pods often give up when the kinds that they watch are not served yet.
	if slices.ContainsFunc(r.items, func(it *item) bool { return it.stage == definitions && it.problem != nil && !it.served }) {
		return false, r.conclude(ctx)
	}
	r.setAsideSilentWebhooks(ctx)
	for s := settings; s <= ownObjects; s++ {
		if err := r.applyStage(ctx, s); err != nil {
			return false, err
		}
		// A pod that began before its settings had arrived would keep the old ones.
		if s == settings && slices.ContainsFunc(r.items, func(it *item) bool { return it.stage == s && !it.applied && it.has(pending) }) {
			return false, r.conclude(ctx)
		}
	}
	r.inspect(ctx, func(it *item) bool { return it.stage != definitions })
	if len(r.unready()) == 0 && !r.step.NoWait {
		r.checkRoutes(ctx)
	}
	return len(r.unready()) == 0 && ctx.Err() == nil, r.conclude(ctx)
}

func inParallel(n int, work func(i int)) {
	var group errgroup.Group
	group.SetLimit(parallel)
	for i := range n {
		group.Go(func() error {
			work(i)
			return nil
		})
	}
	_ = group.Wait()
}

// each drops what it finds after ctx has ended, to keep the last true finding.
func each(ctx context.Context, items []*item, work func(*item) *problem) {
	inParallel(len(items), func(i int) {
		p := work(items[i])
		if deadline, limited := ctx.Deadline(); ctx.Err() == nil && (!limited || time.Now().Before(deadline)) {
			items[i].setProblem(p)
		}
	})
}

func (r *rollout) filter(keep func(*item) bool) []*item {
	return slices.DeleteFunc(slices.Clone(r.items), func(it *item) bool { return !keep(it) })
}

func (r *rollout) unready() []*item {
	return r.filter(func(it *item) bool { return it.problem != nil })
}

// inspect looks at a workload even when it was ready, since it may have crashed since.
func (r *rollout) inspect(ctx context.Context, chosen func(*item) bool) {
	due := r.filter(func(it *item) bool {
		return chosen(it) && it.applied && it.located && (it.problem != nil || it.stage == workloads && it.groupKind() != jobKind)
	})
	each(ctx, due, func(it *item) *problem { return r.readiness(ctx, it) })
}

func (r *rollout) applyStage(ctx context.Context, s stage) error {
	unready := r.filter(func(it *item) bool { return it.stage == extensions && it.problem != nil })
	due := r.filter(func(it *item) bool {
		if it.stage != s || it.applied && it.located {
			return false
		}
		blocker := cmp.Or(it.blocker(unready), r.unsentBefore(it))
		if blocker != nil {
			it.setProblem(&problem{text: "it is held back until " + blocker.String() + " is ready"})
		}
		return blocker == nil
	})
	r.locate(ctx, due)
	due = slices.DeleteFunc(due, func(it *item) bool { return !it.located || it.applied })
	if err := r.recordIntent(due); err != nil {
		return err
	}
	each(ctx, due, func(it *item) *problem { return r.send(ctx, it) })
	return r.recordOutcome(due)
}

// blocker returns what a custom resource must wait for: its CRD, and the webhooks that would see it.
func (it *item) blocker(unready []*item) *item {
	if it.crd == nil {
		return nil
	}
	if it.crd.problem != nil {
		return it.crd
	}
	for _, other := range unready {
		if intercepts(other.manifest, it.group()) && !it.goesBefore(other) {
			return other
		}
	}
	return nil
}

// conclude ends a round: it decides which problems are final, and shows the others.
func (r *rollout) conclude(ctx context.Context) error {
	if ctx.Err() != nil {
		return nil
	}
	r.judgeCrashes()
	r.blameSimulation(ctx)
	for _, it := range r.items {
		if it.has(refused) && r.accepted.Load() == 0 {
			it.problem.kind = final
		}
	}
	if slices.ContainsFunc(r.items, func(it *item) bool { return it.has(final) }) {
		return errFinal
	}
	r.showProgress()
	return nil
}

// judgeCrashes gives up on a container that has exited several times, the last time after a whole run
// in which no other workload was still starting. Before that, it may be exiting until one of them is up.
func (r *rollout) judgeCrashes() {
	starting := slices.ContainsFunc(r.items, func(it *item) bool {
		return it.stage == workloads && it.problem != nil && it.problem.exits == 0
	})
	for _, it := range r.items {
		switch {
		case it.problem == nil || it.problem.exits == 0:
		case starting:
			it.excusedExits = it.problem.exits
		case it.problem.exits >= max(crashes, it.excusedExits+2):
			it.problem.kind = final
		}
	}
}

func (r *rollout) showProgress() {
	for i, it := range byImportance(r.unready()) {
		line := fmt.Sprintf("waiting for %s: %s", it, it.problem.text)
		if i == 0 && line != r.progress {
			r.progress = line
			r.Log.Info(line)
		}
		if !it.has(pending) && !it.warned && r.warnings < shownObjects && time.Since(it.suspectSince) > quietTime {
			it.warned = true
			r.warnings++
			r.Log.Warn(cmp.Or(r.step.Name, "kubetest") + " is " + line)
		}
	}
}
