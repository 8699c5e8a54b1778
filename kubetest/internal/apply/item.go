package apply

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/kubetest/kubetest/artifacts/events"
)

const (
	namespaceKind   = "Namespace"
	podKind         = "Pod"
	jobKind         = "Job.batch"
	deploymentKind  = "Deployment.apps"
	statefulSetKind = "StatefulSet.apps"
	crdKind         = "CustomResourceDefinition.apiextensions.k8s.io"
	mutatingKind    = "MutatingWebhookConfiguration.admissionregistration.k8s.io"
	validatingKind  = "ValidatingWebhookConfiguration.admissionregistration.k8s.io"
	apiServiceKind  = "APIService.apiregistration.k8s.io"
	certManager     = "cert-manager.io"
)

// stage orders objects: each can count on those of earlier stages having been sent. The record stores these numbers.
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
	case namespaceKind, crdKind:
		return definitions
	case podKind, deploymentKind, statefulSetKind, "DaemonSet.apps", "ReplicaSet.apps", jobKind:
		return workloads
	case mutatingKind, validatingKind, apiServiceKind:
		return extensions
	}
	return settings
}

func (a address) runsOnce() bool { return a.groupKind() == podKind || a.groupKind() == jobKind }

// mode is what a step does about an object.
type mode int

const (
	sent     mode = iota // it is created or changed
	ensured              // it is created if it is missing
	joined               // it is held if another run holds it, so that it outlasts our objects in it
	reverted             // it is changed back to what an earlier step sent
	watched              // it is only waited for
)

// item is one object on its way to being ready. Only one goroutine works on it at a time.
type item struct {
	address
	stage    stage
	mode     mode
	manifest *object
	// position is the manifest's place in the files.
	position int
	// crd defines the item's kind, if it is among the items.
	crd *item

	located, recorded, applied bool
	// entry is the item's own copy, whose changes reach the record when a stage ends.
	entry entry
	// upgrades says that an earlier step has applied the object too.
	upgrades bool
	// shared says that another run held the object before we did.
	shared bool
	// live is the object as it was last seen, and version is a resource version of that time.
	live    *object
	version string

	// problem is nil once the object is ready.
	problem *problem
	// suspectSince is when the problem began to look like a mistake.
	suspectSince time.Time
	warned       bool

	workloadState
	// served says that a CRD is established.
	served     bool
	hookProbes map[string]bool // our webhook configurations, and whether each has had its answer
	// silent says that a webhook of the item has only simulated pods.
	silent bool
}

// workloadState is what is remembered of a workload's pods from one look to the next.
type workloadState struct {
	pods []corev1.Pod
	// stale holds the pods that an earlier run of the step made.
	stale map[types.UID]bool
	// excusedExits is how often its container had exited when another workload was last starting.
	excusedExits int32
	readySince   map[string]time.Time // by pod and restart count
	probed       map[types.UID]bool   // pods whose liveness path has answered
	leaving      map[address]bool     // pods that are stale, or were seen terminating
	// changed says that it was seen unready, so that the routes to it may lag.
	changed bool
}

// problem is why an object is not ready.
type problem struct {
	text string
	kind problemKind
	// exits counts the ends of a container that keeps crashing.
	exits int32
	// pod, and perhaps a container of it, are where to look for more.
	pod       *corev1.Pod
	container string
	// class is set if the manifests are not to blame.
	class events.Class
}

// problemKind says what may end a problem. No problem becomes final by lasting.
type problemKind int

const (
	pending      problemKind = iota // it is on its way
	suspect                         // it looks like a mistake, and yet may pass
	needsProgram                    // only a program that runs could bring what it lacks
	refused                         // the server has refused it, which another object of the step may change
	final
)

func newItem(a address, m mode, manifest *object) *item {
	return &item{
		address: a, stage: stageOf(a), mode: m, manifest: manifest, applied: m == watched,
		problem: &problem{text: "it has not been looked at"}, hookProbes: map[string]bool{},
		workloadState: workloadState{readySince: map[string]time.Time{}, probed: map[types.UID]bool{}, leaving: map[address]bool{}},
	}
}

// newItems returns the items in the order of their stages. Of two manifests of one object, the later counts.
func newItems(objects []*object, m mode) (items []*item) {
	crds, seen := map[string]*item{}, map[string]bool{}
	for position, o := range slices.Backward(objects) {
		if o.GetName() == "" { // as the server would name it, but the record must have the name first
			o.SetName(generatedName(o.GetGenerateName()))
		}
		it := newItem(addressOf(o), m, o)
		if seen[it.key()] {
			continue
		}
		it.position, seen[it.key()], items = position, true, append(items, it)
		if it.groupKind() == crdKind {
			crds[text(o, "spec.names.kind")+"."+text(o, "spec.group")] = it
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

func generatedName(prefix string) string { return prefix[:min(len(prefix), 58)] + rand.String(5) }

func (it *item) setProblem(p *problem) {
	if p != nil && p.kind != pending && it.suspectSince.IsZero() {
		it.suspectSince = time.Now()
	}
	it.problem = p
}

func (it *item) has(kind problemKind) bool { return it.problem != nil && it.problem.kind == kind }
