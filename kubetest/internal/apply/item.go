package apply

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

const (
	crdKind        = "CustomResourceDefinition.apiextensions.k8s.io"
	mutatingKind   = "MutatingWebhookConfiguration.admissionregistration.k8s.io"
	validatingKind = "ValidatingWebhookConfiguration.admissionregistration.k8s.io"
	apiServiceKind = "APIService.apiregistration.k8s.io"
	certManager    = "cert-manager.io"
)

// stage orders objects: each can count on those of earlier stages having been sent.
type stage int

const (
	definitions stage = iota // namespaces and CRDs
	settings                 // whatever is in no other stage
	workloads
	extensions // webhook configurations and APIServices
	ownObjects // those of the CRDs that are being applied
)

func stageOf(a address) stage {
	switch a.groupKind() {
	case "Namespace", crdKind:
		return definitions
	case "Pod", "Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps", "Job.batch":
		return workloads
	case mutatingKind, validatingKind, apiServiceKind:
		return extensions
	}
	return settings
}

// item is one object on its way to being ready. Only one goroutine works on it at a time.
type item struct {
	address
	stage stage
	// manifest is nil for an object that is only waited for.
	manifest *object
	// crd defines the item's kind, if it is among the items.
	crd *item

	located bool
	// stale says that the object was there before, and has not been looked at since it was applied.
	stale   bool
	applied bool
	// served says that a CRD is established.
	served bool
	// problem is nil once the object is ready.
	problem *problem
	// since is when the problem came to have its present limit.
	since time.Time

	readySince map[string]time.Time // by pod and restart count
	probed     map[types.UID]bool   // pods whose liveness path was asked for
	leaving    map[address]bool     // pods that were seen terminating
	hookProbes map[address]bool     // our webhook configurations, and whether each has had its answer
}

// problem is why an object is not ready.
type problem struct {
	text string
	// limit says how long the problem may last before it counts as certain; the zero value is for ever.
	limit limit
	// pod, and perhaps a container of it, are where to look for more.
	pod       *corev1.Pod
	container string
	// ofCluster says that the API server did not answer, which is no fault of the manifests.
	ofCluster bool
}

type limit struct {
	set   bool
	grace time.Duration
	// patient stops the clock while another workload is starting, since that may bring what is missing.
	patient bool
}

func certain() limit                        { return limit{set: true} }
func after(grace time.Duration) limit       { return limit{set: true, grace: grace} }
func afterOthers(grace time.Duration) limit { return limit{set: true, grace: grace, patient: true} }

func newItem(a address) *item {
	return &item{
		address: a, stage: stageOf(a), problem: &problem{text: "it has not been looked at"},
		readySince: map[string]time.Time{}, probed: map[types.UID]bool{}, leaving: map[address]bool{}, hookProbes: map[address]bool{},
	}
}

// newItems returns the items in the order of their stages. Of two manifests of one object, the later counts.
func newItems(objects []*object) (items []*item) {
	crds, seen := map[string]*item{}, map[[3]string]bool{}
	for _, o := range slices.Backward(objects) {
		it := newItem(address{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()})
		if key := [3]string{it.groupKind(), it.Namespace, it.Name}; !seen[key] {
			seen[key], it.manifest, items = true, o, append(items, it)
			if it.groupKind() == crdKind {
				crds[text(o, "spec.names.kind")+"."+text(o, "spec.group")] = it
			}
		}
	}
	for _, it := range items {
		if it.crd = crds[it.groupKind()]; it.crd != nil {
			it.stage = ownObjects
		}
	}
	slices.Reverse(items)
	slices.SortStableFunc(items, func(a, b *item) int { return cmp.Compare(a.stage, b.stage) })
	return items
}

func (it *item) setProblem(p *problem) {
	if p != nil && (it.problem == nil || it.problem.limit != p.limit) {
		it.since = time.Now()
	}
	it.problem = p
}

// text returns the string at a path such as spec.group, or "".
func text(o *object, path string) string {
	value, _, _ := unstructured.NestedString(o.Object, strings.Split(path, ".")...)
	return value
}
