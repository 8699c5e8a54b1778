package evidence

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/kube"
)

// maxRemembered is how many Warning events, and how many deleted pods, are remembered before the older ones go.
const maxRemembered = 5000

// history is what the pods, events and namespaces of a cluster have shown. Its times are by our clock.
type history struct {
	started time.Time

	mu         sync.Mutex
	pods       map[types.UID]*podHistory
	ended      []types.UID // the oldest first
	warnings   map[types.UID]warning
	namespaces map[string]namespaceHistory // those that were made during the watch
	simulation simulation
}

// podHistory is a pod as it last was before its deletion began.
type podHistory struct {
	uid             types.UID
	namespace, name string
	workload        types.UID // its controller, or itself
	owner           owner
	created, seen   time.Time
	ended           time.Time // when its deletion began
	gone            bool
	problem         *kube.PodProblem
	logs            []*containerLog
	simulated       bool
}

func (p podHistory) qualifiedName() string { return p.namespace + "/" + p.name }

type warning struct {
	events.Warning
	about corev1.ObjectReference
	seen  time.Time
}

type namespaceHistory struct {
	uid      types.UID
	lives    []span // each from a creation to the start of the deletion
	obstacle string // why it is not gone yet
}

// lifeFrom returns the first life that had not ended by a time, or else the last. It is empty for a namespace from before the watch.
func (n namespaceHistory) lifeFrom(t time.Time) (life span) {
	for _, life = range n.lives {
		if life.overlaps(span{from: t}) {
			break
		}
	}
	return life
}

func newHistory() *history {
	return &history{
		started: time.Now(), pods: map[types.UID]*podHistory{}, warnings: map[types.UID]warning{},
		namespaces: map[string]namespaceHistory{}, simulation: newSimulation(),
	}
}

// addPod returns the containers that are newly simulated or waiting for that.
func (h *history) addPod(pod *corev1.Pod, owner owner, logs []*containerLog, deleted bool) events.Simulation {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	known, seenBefore := h.pods[pod.UID]
	if !seenBefore {
		known = &podHistory{uid: pod.UID, namespace: pod.Namespace, name: pod.Name, workload: pod.UID}
		known.created, known.seen = pod.CreationTimestamp.Time, now
		if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
			known.workload = controller.UID
		}
		h.pods[pod.UID] = known
	}
	known.owner, known.gone = owner, known.gone || deleted
	if len(logs) > len(known.logs) {
		known.logs = logs
	}
	if !known.ended.IsZero() {
		return events.Simulation{}
	}
	news, simulated := h.simulation.addPod(pod)
	if simulated && owner != clusterPod && !known.simulated {
		known.simulated = true
		h.simulation.count(pod.Namespace, 1, known.seen)
	}
	ending := deleted || pod.DeletionTimestamp != nil
	if !ending || !seenBefore {
		known.problem = kube.JudgePod(pod)
	}
	if ending {
		known.ended, h.ended = now, append(h.ended, pod.UID)
		if known.simulated {
			h.simulation.count(pod.Namespace, -1, now)
		}
	}
	if len(h.ended) > maxRemembered {
		delete(h.pods, h.ended[0])
		h.ended = h.ended[1:]
	}
	return news
}

func (h *history) addNamespace(namespace *corev1.Namespace, deleted bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	known := h.namespaces[namespace.Name]
	ending := deleted || namespace.DeletionTimestamp != nil
	if known.uid != namespace.UID || known.lives == nil {
		known = namespaceHistory{uid: namespace.UID, lives: append(known.lives, span{from: time.Now()})}
	}
	life := &known.lives[len(known.lives)-1]
	if deleted {
		known.obstacle = ""
	} else if ending {
		known.obstacle = "Terminating"
		for _, condition := range namespace.Status.Conditions {
			if condition.Status == corev1.ConditionTrue {
				known.obstacle += ": " + condition.Message
			}
		}
	}
	if ending {
		life.to = cmp.Or(life.to, time.Now())
	}
	h.namespaces[namespace.Name] = known
}

// terminating returns the namespaces that were made during the watch, and are being deleted.
func (h *history) terminating() map[string]bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	names := map[string]bool{}
	for name, namespace := range h.namespaces {
		if namespace.obstacle != "" {
			names[name] = true
		}
	}
	return names
}

func (h *history) addEvent(e *corev1.Event) {
	// The status of a pod that waits for a simulation says what its event does.
	if e.Type != corev1.EventTypeWarning || e.Reason == deployers.ReasonNotSimulated {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	about, series := e.InvolvedObject, cmp.Or(e.Series, &corev1.EventSeries{})
	w := warning{about: about, seen: time.Now(), Warning: events.Warning{
		Time:   cmp.Or(series.LastObservedTime.Time, e.LastTimestamp.Time, e.CreationTimestamp.Time).UTC(),
		Object: about.Kind + " " + strings.TrimPrefix(about.Namespace+"/"+about.Name, "/"),
		Reason: e.Reason, Message: e.Message, Count: int(max(e.Count, series.Count)),
	}}
	earlier, known := h.warnings[e.UID]
	if known && earlier.Count >= w.Count {
		return
	}
	if !known && e.CreationTimestamp.Unix() < h.started.Unix() {
		w.seen = w.Time
	}
	h.warnings[e.UID] = w
	if len(h.warnings) > maxRemembered {
		all := slices.SortedFunc(maps.Values(h.warnings), func(a, b warning) int { return a.seen.Compare(b.seen) })
		maps.DeleteFunc(h.warnings, func(_ types.UID, old warning) bool { return !old.seen.After(all[len(all)/2].seen) })
	}
}

// awaited describes the first of the things that the cluster has yet to do.
func (h *history) awaited() []string {
	const shown = 5
	h.mu.Lock()
	defer h.mu.Unlock()
	var lines []string
	for _, p := range h.pods {
		if !p.ended.IsZero() && !p.gone {
			lines = append(lines, "pod "+p.qualifiedName()+": Terminating")
		} else if p.problem != nil && p.ended.IsZero() {
			lines = append(lines, "pod "+p.qualifiedName()+": "+p.problem.String())
		}
	}
	for name, namespace := range h.namespaces {
		if namespace.obstacle != "" {
			lines = append(lines, "namespace "+name+": "+namespace.obstacle)
		}
	}
	slices.Sort(lines)
	if more := len(lines) - shown; more > 0 {
		lines = append(lines[:shown:shown], fmt.Sprintf("%d more", more))
	}
	return lines
}
