package apply

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// readiness returns nil for an object that is ready.
func (r *rollout) readiness(ctx context.Context, it *item) *problem {
	live := &object{}
	if err := r.server.get(ctx, it.address, live); apierrors.IsNotFound(err) {
		if it.manifest == nil || it.groupKind() == "Job.batch" {
			return nil // a Job may remove itself when it ends
		}
		it.applied, it.stale = false, false
		return &problem{text: "it was deleted"}
	} else if err != nil {
		return refusal(err)
	}
	if live.GetDeletionTimestamp() != nil {
		return &problem{text: "it is being deleted"}
	}
	if it.stage == workloads {
		return r.workloadReadiness(ctx, it, live)
	}
	switch it.groupKind() {
	case "PersistentVolumeClaim":
		return nil // it may bind only when a pod uses it, and that pod is waited for
	case apiServiceKind:
		return lacking(live, "Available")
	case mutatingKind, validatingKind:
		return r.hooksAnswer(ctx, it, live)
	}
	if p := generalReadiness(live); p != nil {
		return p
	}
	switch it.groupKind() {
	case crdKind:
		if it.served = true; justEstablished(live) {
			return &problem{text: "it has only just been established"}
		}
		return r.hooksAnswer(ctx, it, live)
	case "Certificate." + certManager, "Issuer." + certManager, "ClusterIssuer." + certManager:
		return lacking(live, "Ready")
	}
	return nil
}

// justEstablished reports whether the API server would still hold each creation of a CRD's
// objects back for two seconds. Waiting for what is left of that period is quicker.
func justEstablished(crd *object) bool {
	type conditions struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	read, _ := as[conditions](crd) // what cannot be read has no such condition
	established := meta.FindStatusCondition(read.Status.Conditions, "Established")
	return established != nil && time.Since(established.LastTransitionTime.Time).Abs() < 2*time.Second
}

// generalReadiness follows the conventions of kstatus, by which an object without a status is ready.
func generalReadiness(live *object) *problem {
	result, err := status.Compute(live)
	switch {
	case err != nil, result.Status == status.CurrentStatus:
		return nil // a status of another shape says nothing
	case result.Status == status.FailedStatus:
		return &problem{text: result.Message, limit: certain()}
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
