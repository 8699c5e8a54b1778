package apply

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// readiness returns nil for an object that is ready.
func (r *rollout) readiness(ctx context.Context, it *item) *problem {
	if it.mode == joined || it.live == nil && it.mode == ensured || r.step.NoWait && it.groupKind() != crdKind {
		return nil
	}
	if it.groupKind() == jobKind {
		return r.jobReadiness(ctx, it)
	}
	live, err := r.get(ctx, it.address)
	switch {
	case err != nil:
		return r.refusal(ctx, err)
	case live == nil && it.mode == watched:
		return nil
	case live == nil:
		it.applied = false
		return &problem{text: "it was deleted"}
	case live.GetDeletionTimestamp() != nil:
		return &problem{text: "it is being deleted"}
	}
	it.live = live
	if it.stage == workloads {
		return r.workloadReadiness(ctx, it, live)
	}
	switch it.groupKind() {
	case "PersistentVolumeClaim":
		return nil // it may bind only when a pod uses it, and that pod is waited for
	case "Service":
		return r.balancerReadiness(it, live)
	case apiServiceKind:
		return r.apiServiceReadiness(ctx, it, live)
	case mutatingKind, validatingKind:
		return r.hooksAnswer(ctx, it, live)
	case crdKind:
		return r.crdReadiness(ctx, it, live)
	}
	p := generalReadiness(live)
	if p == nil && it.group() == certManager && slices.Contains([]string{"Certificate", "Issuer", "ClusterIssuer"}, it.Kind) {
		p = lacking(live, "Ready")
	}
	if p != nil && p.kind != final && !isBuiltIn(it.gvk()) {
		p.kind = needsProgram
		if it.group() == certManager && r.Addons[certificatesAddon] {
			p.kind = suspect
		}
	}
	return p
}

func (r *rollout) crdReadiness(ctx context.Context, it *item, live *object) *problem {
	if p := generalReadiness(live); p != nil {
		return p
	}
	it.served = true
	switch {
	case r.step.NoWait:
		return nil
	case justEstablished(live):
		return &problem{text: "it has only just been established"}
	case !converts(live):
		return nil
	}
	return r.hooksAnswer(ctx, it, live)
}

// definition is the part of a CRD that decides whether it is ready.
type definition struct {
	Spec struct {
		Versions []struct {
			Name   string `json:"name"`
			Served bool   `json:"served"`
		} `json:"versions"`
	} `json:"spec"`
	Status struct {
		Conditions     []metav1.Condition `json:"conditions"`
		StoredVersions []string           `json:"storedVersions"`
	} `json:"status"`
}

func servedVersions(crd *object) (names []string) {
	read, _ := as[definition](crd) // what cannot be read serves nothing
	for _, version := range read.Spec.Versions {
		if version.Served {
			names = append(names, version.Name)
		}
	}
	return names
}

func serves(crd *object, version string) bool { return slices.Contains(servedVersions(crd), version) }

// converts reports whether a CRD's objects are served or stored in more than one version. If not, no conversion webhook is ever called.
func converts(crd *object) bool {
	read, _ := as[definition](crd)
	versions := append(servedVersions(crd), read.Status.StoredVersions...)
	return slices.ContainsFunc(versions, func(version string) bool { return version != versions[0] })
}

// justEstablished reports whether the API server would still hold each creation of a CRD's
// objects back for two seconds. Waiting for what is left of that period is quicker.
func justEstablished(crd *object) bool {
	read, _ := as[definition](crd)
	established := meta.FindStatusCondition(read.Status.Conditions, "Established")
	return established != nil && time.Since(established.LastTransitionTime.Time).Abs() < 2*time.Second
}

func (r *rollout) apiServiceReadiness(ctx context.Context, it *item, live *object) *problem {
	p := lacking(live, "Available")
	if p == nil {
		return nil
	}
	if service := coreAddress("Service", text(live, "spec.service.namespace"), text(live, "spec.service.name")); r.simulated(ctx, service) {
		r.warnSimulated(it, service)
		return nil
	}
	p.kind = suspect
	return p
}

// balancerReadiness waits for an address only where our add-on is known to give one. Nothing says whether another cluster will.
func (r *rollout) balancerReadiness(it *item, live *object) *problem {
	if !lacksAddress(live) {
		return nil
	}
	if r.Addons[balancerAddon] {
		return &problem{text: "its load balancer has no address"}
	}
	if hint := r.addonHint(balancerAddon); hint != "" {
		r.Log.Warn(fmt.Sprintf("%s will get no address%s", it, hint))
	}
	return nil
}

func lacksAddress(service *object) bool {
	addresses, _, _ := unstructured.NestedSlice(service.Object, "status", "loadBalancer", "ingress")
	return text(service, "spec.type") == "LoadBalancer" && text(service, "spec.loadBalancerClass") == "" && len(addresses) == 0
}

// generalReadiness follows the conventions of kstatus, by which an object without a status is ready.
func generalReadiness(live *object) *problem {
	result, err := status.Compute(live)
	switch {
	case err != nil, result.Status == status.CurrentStatus:
		return nil // a status of another shape says nothing
	case result.Status == status.FailedStatus:
		return &problem{text: result.Message, kind: final}
	}
	return &problem{text: result.Message}
}

func condition(live *object, kind string) (found status.BasicCondition) {
	if parsed, err := status.GetObjectWithConditions(live.Object); err == nil {
		for _, c := range parsed.Status.Conditions {
			if c.Type == kind {
				found = c
			}
		}
	}
	return found
}

// lacking returns nil if the condition is true.
func lacking(live *object, kind string) *problem {
	c := condition(live, kind)
	if c.Status == "True" {
		return nil
	}
	return &problem{text: strings.TrimSuffix(fmt.Sprintf("it is not %s: %s", kind, c.Message), ": ")}
}
