package evidence

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
)

// maxRemembered is how many Warning events, and how many deleted pods, are remembered before the older ones go.
const maxRemembered = 5000

// placeholderImages begins the images of the pods that stand for kubetest's own add-ons.
const placeholderImages = "kubetest.invalid/"

// history is what the pods and the events of a cluster have shown. Its times are by our clock.
type history struct {
	started time.Time

	mu       sync.Mutex
	pods     map[string]*podHistory // by UID
	gone     []string               // the UIDs of the deleted ones, the oldest first
	warnings map[string]warning     // by UID
	// reported holds the containers that were found simulated or waiting, and the next two count them.
	reported           map[[3]string]bool
	simulated, waiting int
}

type podHistory struct {
	pod                            // as it last was before its deletion began
	ended time.Time                // when that began
	logs  map[string]func() string // by container, saved for the time when the pod is gone
}

type warning struct {
	events.Warning
	about metadata
	seen  time.Time
}

func newHistory() *history {
	return &history{started: time.Now(), pods: map[string]*podHistory{}, warnings: map[string]warning{}, reported: map[[3]string]bool{}}
}

// addPod returns the containers that are newly simulated or waiting for that, and those whose logs may soon be out of reach.
func (h *history) addPod(p pod, deleted bool) (news events.Simulation, expiring []container) {
	h.mu.Lock()
	defer h.mu.Unlock()
	known := h.pods[p.Metadata.UID]
	if known == nil {
		known = &podHistory{logs: map[string]func() string{}}
		h.pods[p.Metadata.UID] = known
	}
	if !known.ended.IsZero() {
		return news, nil
	}
	ending := deleted || !p.Metadata.DeletionTimestamp.IsZero()
	before := map[string]container{}
	for _, c := range known.containers() {
		before[c.Name] = c
	}
	for _, c := range p.containers() {
		if state := c.State.Waiting; state != nil && state.Reason == deployers.ReasonNotSimulated && h.isNews(state.Reason, p.Metadata.UID, c.Name, &h.waiting) {
			news.Waiting = append(news.Waiting, events.Container{Pod: p.Metadata.qualifiedName(), Name: c.Name, Message: state.Message})
		}
		if key := [3]string{deployers.ReasonNotSimulated, p.Metadata.UID, c.Name}; c.ContainerID != "" && h.reported[key] && before[c.Name].ContainerID == "" {
			news.Started = append(news.Started, events.Container{Pod: p.Metadata.qualifiedName(), Name: c.Name})
		}
		if c.simulated() && !strings.HasPrefix(c.Image, placeholderImages) && h.isNews("simulated", p.Metadata.UID, c.Name, &h.simulated) {
			message := fmt.Sprintf("container %s (%s) was simulated, not run", c.Name, c.Image)
			news.Simulated = append(news.Simulated, events.Container{Pod: p.Metadata.qualifiedName(), Name: c.Name, Message: message})
		}
		justEnded := c.State.Terminated != nil && before[c.Name].State.Terminated == nil || c.RestartCount > before[c.Name].RestartCount
		if c.hasLog() && !deleted && !isSystem(p.Metadata.Namespace) && (ending || justEnded) {
			expiring = append(expiring, c)
		}
	}
	if !ending || known.Metadata.UID == "" {
		known.pod = p
	}
	if ending {
		known.ended, h.gone = time.Now(), append(h.gone, p.Metadata.UID)
	}
	if len(h.gone) > maxRemembered {
		delete(h.pods, h.gone[0])
		h.gone = h.gone[1:]
	}
	return news, expiring
}

// isNews counts a container once, and reports whether it is one of the first that are listed by name.
func (h *history) isNews(reason, podUID, container string, count *int) bool {
	key := [3]string{reason, podUID, container}
	if h.reported[key] {
		return false
	}
	h.reported[key] = true
	*count++
	return *count <= events.MaxListed
}

// saveLog returns the function that fetches a container's log once. Whoever needs the log meanwhile waits for it.
func (h *history) saveLog(podUID, container string, fetch func() string) func() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	known := h.pods[podUID]
	if known == nil {
		return func() string { return "" }
	}
	earlier := known.savedLog(container)
	known.logs[container] = sync.OnceValue(func() string { return cmp.Or(fetch(), earlier()) })
	return known.logs[container]
}

func (p podHistory) savedLog(container string) func() string {
	if log := p.logs[container]; log != nil {
		return log
	}
	return func() string { return "" }
}

func (h *history) addEvent(raw json.RawMessage) {
	var e struct {
		Metadata              metadata
		Type, Reason, Message string
		Count                 int
		LastTimestamp         time.Time
		Series                struct {
			Count            int
			LastObservedTime time.Time
		}
		InvolvedObject struct {
			metadata
			Kind string
		}
	}
	// The status of a pod that waits for a simulation says what its event does.
	if json.Unmarshal(raw, &e) != nil || e.Type != "Warning" || e.Reason == deployers.ReasonNotSimulated {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	about := e.InvolvedObject
	w := warning{about: about.metadata, seen: time.Now(), Warning: events.Warning{
		Time:   cmp.Or(e.Series.LastObservedTime, e.LastTimestamp, e.Metadata.CreationTimestamp),
		Object: about.Kind + " " + about.qualifiedName(), Reason: e.Reason, Message: e.Message, Count: max(e.Count, e.Series.Count),
	}}
	if earlier, known := h.warnings[e.Metadata.UID]; known && earlier.Count >= w.Count {
		return
	} else if !known && e.Metadata.CreationTimestamp.Before(h.started.Add(-time.Second)) { // its time is in whole seconds
		w.seen = w.Time
	}
	if h.warnings[e.Metadata.UID] = w; len(h.warnings) > maxRemembered {
		all := slices.SortedFunc(maps.Values(h.warnings), func(a, b warning) int { return a.seen.Compare(b.seen) })
		maps.DeleteFunc(h.warnings, func(_ string, old warning) bool { return !old.seen.After(all[len(all)/2].seen) })
	}
}

// unlisted counts the containers that were too many to name.
func (h *history) unlisted() events.Simulation {
	h.mu.Lock()
	defer h.mu.Unlock()
	return events.Simulation{MoreSimulated: max(0, h.simulated-events.MaxListed), MoreWaiting: max(0, h.waiting-events.MaxListed)}
}
