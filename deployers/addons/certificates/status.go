package certificates

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// status is that of a Certificate or, without the times, of an issuer.
type status struct {
	ObservedGeneration int64              `json:"observedGeneration"`
	Conditions         []metav1.Condition `json:"conditions"`
	NotBefore          *metav1.Time       `json:"notBefore,omitempty"`
	NotAfter           *metav1.Time       `json:"notAfter,omitempty"`
	RenewalTime        *metav1.Time       `json:"renewalTime,omitempty"`
}

// unusable is a fault that only an edit of the object can mend.
type unusable struct{ error }

func unusablef(format string, args ...any) error { return unusable{fmt.Errorf(format, args...)} }

// report sets Ready, and for an unusable object Stalled too, by which those who wait can give up at once.
func (c *controller) report(ctx context.Context, o *object, next status, problem error) error {
	old, _ := field[status](o, "status")
	ready := metav1.Condition{
		Type: "Ready", Status: metav1.ConditionTrue, Reason: "Ready", ObservedGeneration: o.GetGeneration(),
		Message: "ready, by kubetest's stand-in for cert-manager",
	}
	if problem != nil {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "Pending", problem.Error()
	}
	next.ObservedGeneration, next.Conditions = o.GetGeneration(), append(next.Conditions, old.Conditions...)
	if errors.As(problem, new(unusable)) {
		ready.Reason = "Unusable"
		meta.SetStatusCondition(&next.Conditions, metav1.Condition{
			Type: "Stalled", Status: metav1.ConditionTrue, Reason: ready.Reason, Message: ready.Message,
		})
	} else {
		meta.RemoveStatusCondition(&next.Conditions, "Stalled")
	}
	if meta.SetStatusCondition(&next.Conditions, ready); equality.Semantic.DeepEqual(old, next) {
		return nil
	}
	o = o.DeepCopy()
	var err error
	if o.Object["status"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&next); err == nil {
		_, err = c.resource(o).UpdateStatus(ctx, o, metav1.UpdateOptions{})
	}
	return err
}
