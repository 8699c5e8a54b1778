package evidence

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
)

// What one failure shows at most.
const (
	maxWarnings = 20
	maxPods     = 10
	maxLogs     = 6
	logLines    = "40"
	logBytes    = 8 << 10
)

// failure is a failed test or step that waits for its evidence.
type failure struct {
	of   events.Evidence // says whose it is
	from time.Time
	text string // its message and output
}

// relevance puts first the objects that the failure names, since tests run side by side, and last the cluster's own.
func (f failure) relevance(object metadata) int {
	switch {
	case isSystem(object.Namespace):
		return 0
	case len(object.Name) > 2 && strings.Contains(f.text, object.Name):
		return 3
	case object.Namespace != "" && strings.Contains(f.text, object.Namespace):
		return 2
	}
	return 1
}

// during returns copies of the pods that existed during a failure, and all Warning events, the most telling first.
func (h *history) during(f failure) (pods []podHistory, warnings []warning) {
	h.mu.Lock()
	for _, p := range h.pods {
		if p.ended.IsZero() || !p.ended.Before(f.from) {
			pods = append(pods, podHistory{p.pod, p.ended, maps.Clone(p.logs)})
		}
	}
	warnings = slices.Collect(maps.Values(h.warnings))
	h.mu.Unlock()

	weights := map[string]int{}
	for _, p := range pods {
		weights[p.Metadata.UID] = 2 * f.relevance(p.Metadata)
		if _, unready := p.unready(); unready {
			weights[p.Metadata.UID]++
		}
	}
	slices.SortFunc(pods, func(a, b podHistory) int {
		// The oldest of a kind is the one that was set up for the tests, such as an operator.
		return cmp.Or(weights[b.Metadata.UID]-weights[a.Metadata.UID], a.Metadata.CreationTimestamp.Compare(b.Metadata.CreationTimestamp), cmp.Compare(a.Metadata.Name, b.Metadata.Name))
	})
	slices.SortFunc(warnings, func(a, b warning) int {
		return cmp.Or(f.relevance(b.about)-f.relevance(a.about), b.seen.Compare(a.seen))
	})
	return pods, warnings
}

// explain gathers the evidence of a failure, and reports whether there is any.
func (w *Watcher) explain(ctx context.Context, f failure) (events.Evidence, bool) {
	found := f.of
	pods, warnings := w.history.during(f)
	unready := map[string]bool{}
	for _, p := range pods {
		if why, ok := p.unready(); ok && len(found.Pods) < maxPods {
			found.Pods, unready[p.Metadata.UID] = append(found.Pods, why), true
		}
	}
	for _, warning := range warnings {
		// What holds a pod back may have been said long before.
		if (!warning.seen.Before(f.from) || unready[warning.about.UID]) && len(found.Warnings) < maxWarnings {
			found.Warnings = append(found.Warnings, warning.Warning)
		}
	}
	slices.SortStableFunc(found.Warnings, func(a, b events.Warning) int { return a.Time.Compare(b.Time) })
	found.Logs = w.logTails(ctx, pods)
	return found, len(found.Pods)+len(found.Warnings)+len(found.Logs) > 0
}

func (w *Watcher) logTails(ctx context.Context, pods []podHistory) []events.LogTail {
	tails := make([]events.LogTail, 2*maxLogs) // some logs are empty
	var fetches sync.WaitGroup
	n := 0
	for _, p := range pods {
		for _, c := range p.containers() {
			if n == len(tails) || !c.hasLog() || isSystem(p.Metadata.Namespace) {
				continue
			}
			tail := &tails[n]
			n++
			fetches.Go(func() {
				*tail = events.LogTail{Pod: p.Metadata.qualifiedName(), Container: c.Name, Text: p.savedLog(c.Name)()}
				if p.ended.IsZero() || tail.Text == "" {
					tail.Text = cmp.Or(w.api.logTail(ctx, p.Metadata, c), tail.Text)
				}
			})
		}
	}
	fetches.Wait()
	tails = slices.DeleteFunc(tails, func(tail events.LogTail) bool { return tail.Text == "" })
	return tails[:min(len(tails), maxLogs)]
}

// logTail returns the end of a container's log, or "" if there is none to be had.
// The log of a container that waits to be restarted is that of its last run.
func (a api) logTail(ctx context.Context, pod metadata, c container) string {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	path := "/api/v1/namespaces/" + url.PathEscape(pod.Namespace) + "/pods/" + url.PathEscape(pod.Name) + "/log"
	for _, previous := range []string{"false", "true"} {
		body, err := a.open(ctx, path, url.Values{"container": {c.Name}, "tailLines": {logLines}, "previous": {previous}}, "*/*")
		if err == nil {
			text, _ := io.ReadAll(io.LimitReader(body, 4<<20)) // a part is better than nothing
			if _ = body.Close(); len(text) > 0 {
				return strings.Clone(plaintext.Tail(string(text), logBytes))
			}
		}
		if c.LastState.Terminated == nil {
			break
		}
	}
	return ""
}
