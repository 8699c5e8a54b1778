package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubetest/kubetest/internal/kube"
)

// ownObjectSet holds the entries that are being removed, by key.
type ownObjectSet map[string]entry

func newOwnObjects(entries []entry) ownObjectSet {
	set := ownObjectSet{}
	for _, e := range entries {
		set[e.key()] = e
	}
	return set
}

// whyItStays is "" unless deleting a namespace or a CRD would take others' objects with it, or might.
func (r removal) whyItStays(ctx context.Context, e entry, live *object) string {
	if !r.Shared || stageOf(e.address) != definitions || live.GetDeletionTimestamp() != nil {
		return ""
	}
	var resources []kube.Resource
	namespace := ""
	if e.groupKind() == namespaceKind {
		var err error
		// The namespace controller cannot empty a group that does not answer either.
		if resources, err = r.server.NamespacedResources(ctx); len(resources) == 0 {
			return fmt.Sprintf("it may hold others' objects: %v", err)
		}
		namespace = e.Name
	} else if versions := servedVersions(live); len(versions) > 0 {
		at := schema.GroupVersionResource{Group: text(live, "spec.group"), Version: versions[0], Resource: text(live, "spec.names.plural")}
		resources = []kube.Resource{{GroupVersionResource: at, Kind: text(live, "spec.names.kind")}}
	}
	var others []address
	for _, resource := range resources {
		if resource.Group == "" && (resource.Resource == "events" || resource.Resource == "endpoints") {
			continue // they only describe other objects
		}
		found, err := r.server.Dynamic.Resource(resource.GroupVersionResource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err) {
			continue
		} else if err != nil {
			return fmt.Sprintf("it may hold others' objects: %v", err)
		}
		for _, o := range found.Items {
			if r.isOthers(ctx, &o, 0) {
				others = append(others, addressOf(&o))
			}
		}
	}
	if len(others) == 0 {
		return ""
	}
	return "it holds objects that kubetest did not apply: " + some(others)
}

// addressOf lacks the resource.
func addressOf(o *object) address {
	return address{APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

// isOthers is false for what is going anyway, and for what the cluster or our own objects have brought about.
func (r removal) isOthers(ctx context.Context, o *object, depth int) bool {
	const deepest = 10 // owners may form a cycle
	a := addressOf(o)
	certificate := certificateAddress(a.Namespace, o.GetAnnotations()[certManager+"/certificate-name"])
	e, recorded := r.own[a.key()]
	switch {
	case o.GetDeletionTimestamp() != nil, recorded && r.holdOf(e, o).createdAlone():
		return false
	case a.groupKind() == "ServiceAccount" && a.Name == "default", a.groupKind() == "ConfigMap" && a.Name == rootCA:
		return false
	case a.groupKind() == "Lease.coordination.k8s.io" && r.own.hasPod(a.Namespace, text(o, "spec.holderIdentity")):
		return false
	case a.groupKind() == "Secret" && r.own[certificate.key()].UID != "":
		return false
	case len(o.GetOwnerReferences()) == 0 || depth == deepest:
		return true
	}
	return slices.ContainsFunc(o.GetOwnerReferences(), func(ref metav1.OwnerReference) bool {
		at := address{APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name}
		mapping, err := r.server.Mapping(ctx, at.gvk())
		if err != nil {
			return !meta.IsNoMatchError(err)
		}
		at.Resource = mapping.Resource.Resource
		if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			at.Namespace = a.Namespace
		}
		owner, err := r.get(ctx, at)
		return err != nil || owner != nil && owner.GetUID() == ref.UID && r.isOthers(ctx, owner, depth+1)
	})
}

// hasPod reports whether a Lease's holder is a pod of one of the workloads, or has given the Lease up.
func (set ownObjectSet) hasPod(namespace, holder string) bool {
	for _, e := range set {
		if e.Stage == workloads && e.Namespace == namespace && (holder == "" || strings.HasPrefix(holder, e.Name+"-")) {
			return true
		}
	}
	return false
}
