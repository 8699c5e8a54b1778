package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/plaintext"
)

const (
	shownObjects = 5
	shownEvents  = 6
	shownLines   = 15
	lineLength   = 500
)

// byImportance puts causes before what merely waits for them.
func byImportance(items []*item) []*item {
	weight := func(it *item) int {
		switch {
		case it.problem.limit.set:
			return 0
		case it.stage == settings:
			return 1
		case it.stage == definitions:
			return int(extensions) // a conversion webhook
		}
		return int(it.stage)
	}
	slices.SortStableFunc(items, func(a, b *item) int { return cmp.Compare(weight(a), weight(b)) })
	return items
}

// explain words the problems of items, of which there is at least one, with their events and last log lines.
func (r *rollout) explain(ctx context.Context, prefix string, items []*item) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var lines []string
	for i, it := range byImportance(items) {
		if i == shownObjects {
			lines = append(lines, fmt.Sprintf("and %d more objects", len(items)-i))
			break
		}
		p, about := it.problem, it.address
		lines = append(lines, fmt.Sprintf("%s: %s", it, p.text))
		if p.pod != nil {
			about = podAddress(p.pod.Namespace, p.pod.Name)
		}
		lines = append(lines, section("events of "+about.String(), r.eventLines(ctx, about))...)
		if p.pod != nil {
			container := cmp.Or(p.container, p.pod.Spec.Containers[0].Name)
			lines = append(lines, section("last log lines of the container "+container, r.logLines(ctx, p.pod, container))...)
		}
	}
	class := events.TestFailure
	if len(items) > 0 && items[0].problem.ofCluster {
		class = events.Infrastructure
	}
	return events.Classify(class, errors.New(plaintext.Clean(prefix+strings.Join(lines, "\n"))))
}

func section(title string, lines []string) []string {
	if len(lines) == 0 {
		return nil
	}
	indented := []string{"  " + title + ":"}
	for _, line := range lines {
		indented = append(indented, fmt.Sprintf("    %.*s", lineLength, line))
	}
	return indented
}

// events returns an object's events, oldest first.
func (s *server) events(ctx context.Context, about address) ([]corev1.Event, error) {
	selector := fields.Set{"involvedObject.kind": about.Kind, "involvedObject.name": about.Name}.String()
	found, err := list[corev1.Event](ctx, s, address{APIVersion: "v1", Resource: "events", Namespace: about.Namespace}, "fieldSelector", selector)
	when := func(e corev1.Event) time.Time { return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time) }
	slices.SortStableFunc(found, func(a, b corev1.Event) int {
		later, _ := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion) // times are whole seconds
		return cmp.Or(when(a).Compare(when(b)), later)
	})
	return found, err
}

func (r *rollout) eventLines(ctx context.Context, about address) (lines []string) {
	found, _ := r.server.events(ctx, about)
	for _, event := range found[max(0, len(found)-shownEvents):] {
		line := fmt.Sprintf("%s %s: %s", event.Type, event.Reason, plaintext.Line(event.Message))
		if event.Count > 1 {
			line += fmt.Sprintf(" (%d times)", event.Count)
		}
		lines = append(lines, line)
	}
	return lines
}

// logLines prefers the run that crashed to one that has just begun. Of a long log it keeps the first
// lines too, since a program that is given a wrong flag says so before it prints its usage.
func (r *rollout) logLines(ctx context.Context, pod *corev1.Pod, container string) []string {
	path := podAddress(pod.Namespace, pod.Name).path() + "/log"
	queries := []string{"false"}
	if slices.ContainsFunc(statuses(pod), func(s corev1.ContainerStatus) bool { return s.Name == container && s.RestartCount > 0 && !s.Ready }) {
		queries = []string{"true", "false"}
	}
	for _, query := range queries {
		const tail = 400
		request := r.server.REST.Get().AbsPath(path).Param("container", container).Param("previous", query)
		log, err := request.Param("tailLines", fmt.Sprint(tail)).DoRaw(ctx)
		if err != nil || len(log) == 0 {
			continue
		}
		lines := strings.Split(strings.TrimRight(string(log), "\n"), "\n")
		const first = 3
		switch {
		case strings.HasPrefix(lines[0], "unable to retrieve container logs"): // the kubelet has removed that run
			continue
		case len(lines) >= tail:
			return lines[len(lines)-shownLines:]
		case len(lines) > shownLines+first:
			return slices.Concat(lines[:first], []string{"..."}, lines[len(lines)-shownLines:])
		}
		return lines
	}
	return nil
}
