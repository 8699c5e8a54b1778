package evidence

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
)

// What one failure shows at most.
const (
	maxWarnings = 20
	maxPods     = 10
	maxLogs     = 8
	logLines    = 40
	logBytes    = 8 << 10
	maxLeftOut  = 20
)

// findings are what may explain a failure, the most telling first, before it is known which are another test's.
type findings struct {
	failure
	pods     []podHistory
	warnings []warning
	logs     []foundLog
	// doubtful are their namespaces that were made during the watch, and that the failure does not name.
	doubtful map[string]bool
}

type foundLog struct {
	events.LogTail
	namespace string
}

// explainAll works until the timeline ends. Evidence that another test may have a claim
// to waits for the end of the step, when the times of all its tests are known.
func (w *Watcher) explainAll(ctx context.Context) {
	held := map[string][]findings{}
	for open := true; open; {
		var tasks []task
		tasks, open = w.timeline.next()
		failed := slices.ContainsFunc(tasks, func(t task) bool { return t.failure != nil })
		tested := !open || slices.ContainsFunc(tasks, func(t task) bool { return t.ended != nil && len(t.ended.tests) > 0 })
		if failed || tested && w.history.unlisted().Empty() { // else there are many pods, and one more would not be named
			w.catchUp(ctx, w.pods(ctx), w.events("type=Warning"), w.namespaces())
		}
		for _, next := range tasks {
			if step := next.ended; step != nil {
				w.conclude(step, held[step.name])
				delete(held, step.name)
			} else if found := w.find(ctx, *next.failure); found.of.Test != nil && len(found.doubtful) > 0 {
				held[found.step] = append(held[found.step], found)
			} else {
				w.emit(found, nil, nil)
			}
		}
	}
}

func (w *Watcher) conclude(step *stepTests, held []findings) {
	step.markParallel()
	for _, found := range held {
		test := step.byAttempt[attempt{found.of.Test.ID, found.of.Test.Package, found.of.Attempt}]
		others := map[string]bool{}
		var uncertain []string
		for _, namespace := range slices.Sorted(maps.Keys(found.doubtful)) {
			makers := step.makers(w.history.lifeOf(namespace, found.from))
			claimed := slices.ContainsFunc(held, func(other findings) bool { return other.names(namespace) })
			switch mayOwn := test.mayOwn(makers); {
			case len(makers) == 0, mayOwn && len(makers) == 1:
			case mayOwn && !claimed:
				others[namespace], uncertain = true, append(uncertain, namespace)
			default:
				others[namespace] = true
			}
		}
		w.emit(found, others, uncertain[:min(len(uncertain), maxLeftOut)])
	}
	if tests := w.history.reliedOnSimulation(step); len(tests) > 0 {
		w.sink.Emit(events.Event{Simulation: &events.Simulation{Tests: tests}})
	}
}

func (h *history) lifeOf(namespace string, from time.Time) span {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.namespaces[namespace].lifeFrom(from)
}

// emit sends the findings, if there are any, less those in the namespaces of others.
func (w *Watcher) emit(found findings, others map[string]bool, leftOut []string) {
	e := found.of
	e.LeftOut = leftOut
	unready := map[types.UID]bool{}
	for _, p := range found.pods {
		if p.problem != nil && !others[p.namespace] && len(e.Pods) < maxPods {
			e.Pods = append(e.Pods, events.UnreadyPod{Pod: p.qualifiedName(), Reason: p.problem.Reason, Message: p.problem.Message})
			unready[p.uid] = true
		}
	}
	for _, warning := range found.warnings {
		// What holds a pod back may have been said long before.
		timely := !warning.seen.Before(found.from) && found.reaches(warning.seen, warning.Time) || unready[warning.about.UID]
		if timely && !others[warning.about.Namespace] && len(e.Warnings) < maxWarnings {
			e.Warnings = append(e.Warnings, warning.Warning)
		}
	}
	slices.SortStableFunc(e.Warnings, func(a, b events.Warning) int { return a.Time.Compare(b.Time) })
	for _, log := range found.logs {
		if !others[log.namespace] && len(e.Logs) < maxLogs {
			e.Logs = append(e.Logs, log.LogTail)
		}
	}
	if len(e.Pods)+len(e.Warnings)+len(e.Logs)+len(e.LeftOut) > 0 {
		w.sink.Emit(events.Event{Evidence: &e})
	}
}

func (w *Watcher) find(ctx context.Context, f failure) findings {
	w.deleted.hold()
	found := w.history.during(f)
	named := map[string]bool{}
	isNamed := func(namespace string) bool {
		if _, known := named[namespace]; !known {
			named[namespace] = f.names(namespace)
		}
		return named[namespace]
	}
	weights, users := map[types.UID]int{}, map[types.UID]bool{}
	for _, p := range found.pods {
		users[p.uid] = p.owner != clusterPod
		for _, counts := range []bool{p.owner != clusterPod, isNamed(p.namespace), f.names(p.name), p.owner == jobPod, p.problem != nil} {
			weights[p.uid] *= 2
			if counts {
				weights[p.uid]++
			}
		}
	}
	slices.SortFunc(found.pods, func(a, b podHistory) int {
		return cmp.Or(weights[b.uid]-weights[a.uid], a.created.Compare(b.created), cmp.Compare(a.name, b.name))
	})
	weight := func(w warning) int {
		switch {
		case isSystem(w.about.Namespace) && !users[w.about.UID]:
			return 0
		case isNamed(w.about.Namespace):
			return 2
		}
		return 1
	}
	slices.SortFunc(found.warnings, func(a, b warning) int { return cmp.Or(weight(b)-weight(a), b.seen.Compare(a.seen)) })
	found.logs = w.excerpts(ctx, f, inTurns(found.pods, f.from))

	doubt := func(namespace string) {
		if w.scope.isNew(namespace) && namespace != "" && !isNamed(namespace) {
			found.doubtful[namespace] = true
		}
	}
	for _, p := range found.pods {
		doubt(p.namespace)
	}
	for _, warning := range found.warnings {
		doubt(warning.about.Namespace)
	}
	return found
}

// during returns the pods that existed during a failure and have something to tell, and the Warning events.
func (h *history) during(f failure) findings {
	h.mu.Lock()
	defer h.mu.Unlock()
	found := findings{failure: f, doubtful: map[string]bool{}}
	for _, p := range h.pods {
		existed := (p.ended.IsZero() || !p.ended.Before(f.from)) && f.reaches(p.seen, p.created)
		if existed && (p.problem != nil || len(p.logs) > 0) {
			found.pods = append(found.pods, *p)
		}
	}
	for _, warning := range h.warnings {
		if p := h.pods[warning.about.UID]; !warning.seen.Before(f.from) || p != nil && p.problem != nil {
			found.warnings = append(found.warnings, warning)
		}
	}
	return found
}

// inTurns orders pods so that none crowds out another kind. Those from before a time, such as an operator,
// take turns with later ones, and a workload's second replica follows the first of all others.
func inTurns(pods []podHistory, since time.Time) []podHistory {
	type place struct{ replica, turn int }
	places, replicas, turns := map[types.UID]place{}, map[types.UID]int{}, map[bool]int{}
	pods = slices.DeleteFunc(slices.Clone(pods), func(p podHistory) bool { return len(p.logs) == 0 })
	for _, p := range pods {
		earlier := p.seen.Before(since)
		places[p.uid] = place{replicas[p.workload], turns[earlier]}
		if replicas[p.workload] == 0 {
			turns[earlier]++
		}
		replicas[p.workload]++
	}
	slices.SortStableFunc(pods, func(a, b podHistory) int {
		return cmp.Or(places[a.uid].replica-places[b.uid].replica, places[a.uid].turn-places[b.uid].turn)
	})
	return pods
}

// excerpts returns what the first containers of the pods logged during a failure. For one that was silent
// it gives earlier lines, if they cannot be about another test: its pod was not ready, or no test had begun.
func (w *Watcher) excerpts(ctx context.Context, f failure, pods []podHistory) []foundLog {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	found := make([]foundLog, 0, 4*maxLogs) // some are empty, and some another test's
	var reads sync.WaitGroup
	for _, p := range pods {
		for _, log := range p.logs[:min(len(p.logs), cap(found)-len(found))] {
			found = append(found, foundLog{events.LogTail{Pod: p.qualifiedName(), Container: log.name}, p.namespace})
			tail := &found[len(found)-1]
			reads.Go(func() {
				if !p.gone {
					w.logs.fetch(ctx, log)
					w.logs.fail(log.file.close())
				}
				text, exists := log.file.excerpt(f.from, f.to, logLines)
				if text == "" {
					until := f.setUp
					if p.problem != nil {
						until = time.Now()
					}
					text, _ = log.file.excerpt(time.Time{}, until, logLines)
					tail.Earlier = text != ""
				}
				if exists {
					tail.Text, tail.File = plaintext.Tail(text, logBytes), log.file.path
				}
			})
		}
	}
	reads.Wait()
	return slices.DeleteFunc(found, func(log foundLog) bool { return log.File == "" })
}
