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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/kube"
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
		case !it.has(pending):
			return -int(it.problem.kind)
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

// explain words the problems of items, with their events and last log lines.
func (r *rollout) explain(ctx context.Context, prefix string, items []*item) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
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
			about = podAddress(p.pod)
		}
		lines = append(lines, section("events of "+about.String(), r.eventLines(ctx, about))...)
		if p.pod != nil {
			container := cmp.Or(p.container, p.pod.Spec.Containers[0].Name)
			lines = append(lines, section("last log lines of the container "+container, r.logLines(ctx, p.pod, container))...)
		}
	}
	class := events.TestFailure
	if len(items) > 0 {
		class = cmp.Or(items[0].problem.class, class)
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

// events returns an object's events, oldest first, or none if they cannot be read.
func (s *session) events(ctx context.Context, about address) []corev1.Event {
	selector := fields.Set{"involvedObject.kind": about.Kind, "involvedObject.name": about.Name}.String()
	all, err := s.server.CoreV1().Events(about.Namespace).List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil {
		return nil
	}
	found := all.Items
	when := func(e corev1.Event) time.Time { return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time) }
	slices.SortStableFunc(found, func(a, b corev1.Event) int {
		later, _ := resourceversion.CompareResourceVersion(a.ResourceVersion, b.ResourceVersion) // times are whole seconds
		return cmp.Or(when(a).Compare(when(b)), later)
	})
	return found
}

func (r *rollout) eventLines(ctx context.Context, about address) (lines []string) {
	found := r.events(ctx, about)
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
	runs := []bool{false}
	if status := statusOf(pod, container); status.RestartCount > 0 && !status.Ready {
		runs = []bool{true, false}
	}
	for _, previous := range runs {
		const tail = 400
		options := &corev1.PodLogOptions{
			Container: container, Previous: previous, TailLines: new(int64(tail)), LimitBytes: new(int64(4 << 20)),
		}
		log, err := r.server.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
		if err != nil || len(log) == 0 || kube.ContainerSimulated(statusOf(pod, container)) {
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
