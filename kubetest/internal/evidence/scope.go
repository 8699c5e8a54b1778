package evidence

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/internal/kube"
)

// Shared describes a cluster that others use too. Only what the run touched is collected from it.
type Shared struct {
	// StateDir keeps, from one command to the next, the names of the namespaces that the run touched.
	StateDir string
	// Applied returns the namespaces that the set-up has put objects in.
	Applied func() []string
}

const touchedFile = "touched-namespaces.txt"

// scope decides what may be collected: everything, from a cluster of ours. From a shared one it is the objects that
// were made since the run began, in the kubeconfig's namespace, the set-up's, new ones and those that run the job's images.
type scope struct {
	cluster Cluster
	images  map[string]bool // the job's, by their full names

	mu       sync.Mutex
	existing map[string]bool // the namespaces from before the watch; nil if they are not known
	touched  map[string]bool
	jobImage map[string]bool // by the name in a pod
	err      error
}

func newScope(cluster Cluster, defaultNamespace string) *scope {
	s := &scope{cluster: cluster, images: map[string]bool{}, touched: map[string]bool{defaultNamespace: true}, jobImage: map[string]bool{}}
	for _, image := range cluster.Images {
		s.images[fullName(image)] = true
	}
	if cluster.Shared != nil {
		earlier, _ := os.ReadFile(filepath.Join(cluster.Shared.StateDir, touchedFile)) // without it, less is collected
		for namespace := range strings.FieldsSeq(string(earlier)) {
			s.touched[namespace] = true
		}
	}
	return s
}

func fullName(image string) string {
	if reference, err := name.ParseReference(strings.TrimPrefix(image, "localhost/")); err == nil {
		return reference.Name()
	}
	return image
}

func (s *scope) beginWith(namespaces []corev1.Namespace) {
	s.existing = map[string]bool{}
	for _, namespace := range namespaces {
		s.existing[namespace.Name] = true
	}
}

func (s *scope) isNew(namespace string) bool { return s.existing != nil && !s.existing[namespace] }

// addNamespace reports whether the namespace was made during the watch.
func (s *scope) addNamespace(namespace string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isNew(namespace) {
		s.touch(namespace)
	}
	return s.isNew(namespace)
}

func (s *scope) touch(namespace string) {
	if s.cluster.Shared != nil && !s.touched[namespace] {
		s.touched[namespace] = true
		s.err = cmp.Or(s.err, writeFile(filepath.Join(s.cluster.Shared.StateDir, touchedFile), []byte(namespace+"\n"), os.O_APPEND))
	}
}

func (s *scope) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}

// madeSince reports whether an object is no older than the run. Its time is in whole seconds.
func (s *scope) madeSince(object metav1.Object) bool {
	return object.GetCreationTimestamp().Unix() >= s.cluster.Created.Unix()
}

func (s *scope) holds(object metav1.Object) bool {
	if s.cluster.Shared == nil || s.isNew(object.GetNamespace()) {
		return true
	}
	if !s.madeSince(object) {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if namespace := object.GetNamespace(); !s.touched[namespace] && slices.Contains(s.cluster.Shared.Applied(), namespace) {
		s.touch(namespace)
	}
	return s.touched[object.GetNamespace()]
}

// namespaces returns those to list, where "" is all.
func (s *scope) namespaces() []string {
	if s.cluster.Shared == nil {
		return []string{metav1.NamespaceAll}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	all := append(slices.Collect(maps.Keys(s.touched)), s.cluster.Shared.Applied()...)
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(namespace string) bool { return namespace == metav1.NamespaceAll })
}

// owner says whose a pod is. The higher, the more it tells the user.
type owner int

const (
	clusterPod owner = iota // of Kubernetes or of an add-on
	userPod
	jobPod // it runs one of the job's images
)

// ownerOf also notes that the run has touched the namespace of a new pod of the job's images.
func (s *scope) ownerOf(pod *corev1.Pod) owner {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.images) > 0 && slices.ContainsFunc(kube.Containers(&pod.Spec), s.runsJobImage) {
		if s.madeSince(pod) {
			s.touch(pod.Namespace)
		}
		return jobPod
	}
	if pod.Namespace != metav1.NamespaceSystem {
		if isSystem(pod.Namespace) {
			return clusterPod
		}
		return userPod
	}
	// Users install controllers in kube-system too. The cluster's own are marked in one of these ways.
	if strings.HasPrefix(pod.Spec.PriorityClassName, "system-") || pod.Labels["k8s-app"] != "" ||
		pod.Annotations[corev1.MirrorPodAnnotationKey] != "" {
		return clusterPod
	}
	return userPod
}

func (s *scope) runsJobImage(c corev1.Container) bool {
	if _, known := s.jobImage[c.Image]; !known {
		s.jobImage[c.Image] = s.images[fullName(c.Image)]
	}
	return s.jobImage[c.Image]
}

// isSystem reports whether a namespace belongs to the cluster or to an add-on.
func isSystem(namespace string) bool {
	return slices.Contains([]string{
		metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease, "kube-flannel", "local-path-storage", "gmp-system",
	}, namespace)
}
