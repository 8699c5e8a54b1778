package podimage

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/artifacts/events"
)

// Usage is what the pods of a command's clusters ran. Its zero value is empty.
type Usage struct {
	images   []events.Image
	required map[string]bool
	// others holds the other images of the run's pods, and whether each really ran.
	others map[string]bool
	wrong  []string
}

// AddTo adds what the cluster's pods have run.
func (t *Tracker) AddTo(ctx context.Context, c Cluster, usage *Usage) {
	// The watch may lag behind the last test. A cluster that has died is another's to report.
	limited, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	_, _ = t.list(limited, c)
	if usage.required == nil {
		usage.required, usage.others = map[string]bool{}, map[string]bool{}
	}
	ran, wrong := t.judge(ctx, c)
	for _, own := range t.images {
		pods := slices.Compact(slices.Sorted(slices.Values(slices.Concat(own.SetUpPods, ran[own.Name]))))
		usage.images = events.AddImages(usage.images, events.Image{Name: own.Name, ID: own.Digest, Pods: len(pods)})
		usage.required[own.Name] = !own.Optional && c.Client != nil
	}
	usage.wrong = append(usage.wrong, wrong...)
	lookUp := t.byName(c)
	for u, seen := range t.sightings() {
		_, ours := lookUp(u.image)
		isSystem := seen.pod.Namespace == metav1.NamespaceSystem || strings.HasPrefix(u.image, "kubetest.invalid/")
		if !ours && !isSystem && (!c.Shared || !seen.created.Before(t.began.Truncate(time.Second))) {
			usage.others[u.image] = usage.others[u.image] || u.reported != simulated
		}
	}
}

func (t *Tracker) sightings() map[use]sighting {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.uses)
}

// judge returns the pods that ran each image, and the faults of those that started after Prove.
func (t *Tracker) judge(ctx context.Context, c Cluster) (ran map[string][]types.UID, wrong []string) {
	ran = map[string][]types.UID{}
	lookUp := t.byName(c)
	for u, seen := range t.sightings() {
		wanted, ours := lookUp(u.image)
		if !ours || u.reported == simulated {
			continue
		}
		id, known, _ := t.idOf(ctx, c, u, wanted) // a test may have stopped the node
		switch why := fault(u, wanted, id, known); {
		case why == "":
			ran[wanted.Name] = append(ran[wanted.Name], u.pod)
		case seen.late && !t.earlier[id]:
			wrong = append(wrong, fmt.Sprintf("the pod %s %s", seen.pod, why))
		}
	}
	return ran, wrong
}

// Images returns each image with the number of pods that ran it.
func (u Usage) Images() []events.Image { return u.images }

// Wrong tells of the pods that named one of the images during the tests and ran another, or returns "".
func (u Usage) Wrong() string {
	return some(slices.Compact(slices.Sorted(slices.Values(u.wrong))), "\n")
}

// Unused tells of the images that had to run and never did, or returns "".
func (u Usage) Unused() string {
	var unused []string
	for name, required := range u.required {
		if required && !slices.ContainsFunc(u.images, func(i events.Image) bool { return i.Name == name && i.Pods > 0 }) {
			unused = append(unused, name)
		}
	}
	if len(unused) == 0 {
		return ""
	}
	slices.Sort(unused)
	instead := "no pod ran another image"
	if others := slices.Sorted(maps.Keys(u.others)); len(others) > 0 {
		for i, name := range others {
			if !u.others[name] {
				others[i] += " (simulated)"
			}
		}
		instead = "pods ran " + some(others, ", ")
	}
	return fmt.Sprintf("no pod ran the image %s, so it was not tested; %s", some(unused, ", "), instead)
}
