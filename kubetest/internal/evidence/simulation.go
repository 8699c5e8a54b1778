package evidence

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/kube"
)

// placeholderImages begins the images of the pods that stand for kubetest's own add-ons.
const placeholderImages = "kubetest.invalid/"

// simulation is the part of a history that is about containers which did not really run.
type simulation struct {
	simulated map[containerID]bool
	waiting   map[containerID]bool // false once it has started
	// live counts the simulated pods of each namespace, and spans says when it had any.
	live  map[string]int
	spans map[string][]span
}

type containerID struct {
	pod  types.UID
	name string
}

func newSimulation() simulation {
	return simulation{map[containerID]bool{}, map[containerID]bool{}, map[string]int{}, map[string][]span{}}
}

// addPod returns the news among the first containers, which are listed by name, and whether any of the pod's is simulated.
func (s *simulation) addPod(pod *corev1.Pod) (news events.Simulation, simulated bool) {
	for _, status := range kube.ContainerStatuses(pod) {
		id := containerID{pod.UID, status.Name}
		c := events.Container{Pod: pod.Namespace + "/" + pod.Name, Name: status.Name}
		waits, waited := s.waiting[id]
		if state := status.State.Waiting; state != nil && state.Reason == deployers.ReasonNotSimulated && !waited {
			s.waiting[id], c.Message = true, state.Message
			if len(s.waiting) <= events.MaxListed {
				news.Waiting = append(news.Waiting, c)
			}
		} else if waits && status.ContainerID != "" {
			s.waiting[id], news.Started = false, append(news.Started, c)
		}
		if !kube.ContainerSimulated(status) || strings.HasPrefix(status.Image, placeholderImages) {
			continue
		}
		if !s.simulated[id] && len(s.simulated) < events.MaxListed {
			c.Message = fmt.Sprintf("container %s (%s) was simulated, not run", status.Name, status.Image)
			news.Simulated = append(news.Simulated, c)
		}
		s.simulated[id], simulated = true, true
	}
	return news, simulated
}

// count notes that a namespace has one simulated pod more, or one fewer.
func (s *simulation) count(namespace string, change int, at time.Time) {
	s.live[namespace] += change
	if spans := s.spans[namespace]; s.live[namespace] == 0 {
		spans[len(spans)-1].to = at
	} else if s.live[namespace] == change {
		s.spans[namespace] = append(spans, span{from: at})
	}
}

// unlisted counts the containers that were too many to name.
func (h *history) unlisted() events.Simulation {
	h.mu.Lock()
	defer h.mu.Unlock()
	more := func(all map[containerID]bool) int { return max(0, len(all)-events.MaxListed) }
	return events.Simulation{MoreSimulated: more(h.simulation.simulated), MoreWaiting: more(h.simulation.waiting)}
}

// reliedOnSimulation returns the tests during which there were simulated pods, other than those of another test.
// Any test may use a pod of the set-up, so all count.
func (h *history) reliedOnSimulation(step *stepTests) (keys []events.Key) {
	h.mu.Lock()
	defer h.mu.Unlock()
	relied := map[events.Key]bool{}
	for namespace, spans := range h.simulation.spans {
		lives := h.namespaces[namespace].lives
		if lives == nil {
			lives = []span{{}} // it was there all along
		}
		for _, life := range lives {
			makers := step.makers(life)
			for _, test := range step.tests {
				usable := life.overlaps(test.span) && !test.skipped && (len(makers) == 0 || test.mayOwn(makers))
				if usable && !relied[test.key] && slices.ContainsFunc(spans, test.overlaps) {
					relied[test.key], keys = true, append(keys, test.key)
				}
			}
		}
	}
	return keys
}
