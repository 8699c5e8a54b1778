package podimage

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/kubetest/internal/image"
)

// simulated stands for the ID of a container that a hollow node only pretended to start.
const simulated = "a simulation"

// Tracker follows the job's images on one cluster, through one command. Only Observe may be called beside its other methods.
type Tracker struct {
	// images are those that this command has delivered.
	images []Image
	// earlier holds the IDs that this command has delivered, of which a step between tests may have replaced some.
	earlier map[string]bool
	// older holds the pods that were there when images were last delivered.
	older map[types.UID]bool
	// resolved holds the answers of Cluster.Resolve.
	resolved map[string]string
	began    time.Time

	mu     sync.Mutex
	uses   map[use]sighting
	proven bool
}

// use is a container of a pod, with its image as the pod names it and as the node reports it.
type use struct {
	pod                   types.UID
	image, node, reported string
}

type sighting struct {
	pod     types.NamespacedName
	created time.Time
	// late says that it was first seen after Prove.
	late bool
}

// NewTracker returns one that has seen nothing.
func NewTracker() *Tracker {
	return &Tracker{earlier: map[string]bool{}, resolved: map[string]string{}, uses: map[use]sighting{}, began: time.Now()}
}

// Observe notes what a pod runs. It is for a watch, since a pod may be gone before anybody asks.
func (t *Tracker) Observe(pod *corev1.Pod) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, u := range usesOf(pod) {
		if _, seen := t.uses[u]; !seen && u.reported != "" {
			t.uses[u] = sighting{types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, pod.CreationTimestamp.Time, t.proven}
		}
	}
}

// usesOf takes the name from the specification, since a status may have any name of the image.
func usesOf(pod *corev1.Pod) (uses []use) {
	statuses := kube.ContainerStatuses(pod)
	for _, container := range kube.Containers(&pod.Spec) {
		u := use{pod: pod.UID, image: container.Image, node: pod.Spec.NodeName}
		i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == container.Name })
		if i >= 0 && kube.ContainerSimulated(statuses[i]) {
			u.reported = simulated
		} else if i >= 0 {
			u.reported = statuses[i].ImageID
		}
		uses = append(uses, u)
	}
	return uses
}

// list returns the cluster's pods, and observes them.
func (t *Tracker) list(ctx context.Context, c Cluster) ([]corev1.Pod, error) {
	if c.Client == nil {
		return nil, nil
	}
	pods, err := c.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	if apierrors.IsForbidden(err) && c.Shared {
		return nil, nil // the watch has what we may see
	} else if err != nil {
		return nil, fmt.Errorf("list the pods: %w", err)
	}
	for i := range pods.Items {
		t.Observe(&pods.Items[i])
	}
	return pods.Items, nil
}

// Active reports whether there is an image to follow.
func (t *Tracker) Active() bool { return len(t.images) > 0 }

// Pushed returns the name under which this command has pushed an image, or "".
func (t *Tracker) Pushed(name, digest string) string {
	if i := indexOf(t.images, name); i >= 0 && t.images[i].Digest == digest {
		return t.images[i].Pushed
	}
	return ""
}

// byName indexes the images by every name that a pod of ours may have for one.
func (t *Tracker) byName(c Cluster) func(name string) (Image, bool) {
	index := map[string]Image{}
	for _, i := range t.images {
		index[image.Canonical(i.reference())] = i
		if !c.Shared {
			index[image.Canonical(i.Name)] = i
		}
	}
	return func(name string) (Image, bool) {
		i, found := index[image.Canonical(name)]
		return i, found
	}
}

// idOf returns the ID of the image that a container runs. It is not known before the container
// has started, nor where a runtime reports a manifest that nobody can look into.
func (t *Tracker) idOf(ctx context.Context, c Cluster, u use, wanted Image) (id string, known bool, err error) {
	if u.reported == "" || u.reported == simulated || strings.HasPrefix(u.reported, "sha256:") {
		return u.reported, u.reported != "", nil
	}
	if id, found := t.resolved[u.reported]; found {
		return id, true, nil
	}
	repository, _, _ := strings.Cut(u.reported, "@")
	switch {
	case c.Resolve != nil:
		id, err = c.Resolve(ctx, u.node, u.reported)
	case wanted.Pushed != "" && strings.HasPrefix(wanted.Pushed, repository+":"):
		id, err = image.PushedID(ctx, u.reported)
	default:
		return "", false, nil
	}
	if err != nil {
		return "", false, fmt.Errorf("find out which image %s is: %w", u.reported, err)
	}
	if id == "" {
		return u.reported, true, nil
	}
	t.resolved[u.reported] = id
	return id, true, nil
}

// fault says what is wrong with a container that names one of the images, or returns "".
func fault(u use, wanted Image, id string, known bool) string {
	switch {
	case id == wanted.Digest, id == simulated && wanted.Pushed != "":
		return ""
	case image.Canonical(u.image) != image.Canonical(wanted.reference()):
		return fmt.Sprintf("names %s, which this cluster knows as %s; commands find that in %s",
			u.image, wanted.reference(), wanted.variable())
	case known:
		return fmt.Sprintf("runs %s as %s, and not the job's %s", short(id), wanted.Name, short(wanted.Digest))
	}
	return ""
}

func short(id string) string {
	if strings.HasPrefix(id, "sha256:") {
		return fmt.Sprintf("%.19s", id)
	}
	return id
}
