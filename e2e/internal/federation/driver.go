package federation

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/kubetest/kubetest/e2e/framework"
)

// driver is all that the specs know of the system under test. They read the
// members themselves. A system such as Karmada or Open Cluster Management needs
// a driver, and a line in newDriver.
type driver interface {
	// spread creates o on the hub, or updates it, and asks for a copy in every member.
	spread(ctx context.Context, o object) error
	// delete asks for o's deletion. A system that is told of orphaning beforehand,
	// by an annotation or a policy, is told here as request.outcome says.
	delete(ctx context.Context, o object, request deletion) error
	// released returns nil once the system holds the deletion of o to be complete.
	released(ctx context.Context, o object) error
	// byDefault is what becomes of the copies when a deletion does not say.
	byDefault() outcome
}

func newDriver(name string, hub dynamic.Interface) (driver, error) {
	if name == "reference" {
		return reference{hub}, nil
	}
	return nil, fmt.Errorf("the suite has no driver for the federation system %q; it has: reference", name)
}

// outcome is what a deletion does to the copies.
type outcome int

const (
	unspecified outcome = iota
	cascade
	orphan
)

// deletion is one way to ask.
type deletion struct {
	text    string
	options metav1.DeleteOptions
	outcome outcome
}

func deletions() []deletion {
	return []deletion{
		{"are deleted with orphanDependents false", metav1.DeleteOptions{OrphanDependents: new(false)}, cascade},
		{"stay with orphanDependents true", metav1.DeleteOptions{OrphanDependents: new(true)}, orphan},
		{"follow the system's default with orphanDependents unset", metav1.DeleteOptions{}, unspecified},
		withPolicy("are deleted", metav1.DeletePropagationBackground, cascade),
		withPolicy("are deleted", metav1.DeletePropagationForeground, cascade),
		withPolicy("stay", metav1.DeletePropagationOrphan, orphan),
	}
}

func withPolicy(text string, policy metav1.DeletionPropagation, outcome outcome) deletion {
	return deletion{text + " with propagationPolicy " + string(policy), metav1.DeleteOptions{PropagationPolicy: &policy}, outcome}
}

func cascading() deletion { return withPolicy("", metav1.DeletePropagationBackground, cascade) }

// reference drives the federation add-on, which follows Federation v1: all that
// is on the hub is spread, and the deletion's own options decide.
type reference struct{ hub dynamic.Interface }

func (r reference) spread(ctx context.Context, o object) error {
	_, err := o.in(r.hub).Apply(ctx, o.GetName(), o.Unstructured, metav1.ApplyOptions{FieldManager: "e2e"})
	return err
}

func (r reference) delete(ctx context.Context, o object, request deletion) error {
	return o.in(r.hub).Delete(ctx, o.GetName(), request.options)
}

func (r reference) released(ctx context.Context, o object) error {
	held, err := o.in(r.hub).Get(ctx, o.GetName(), metav1.GetOptions{})
	if err == nil {
		return fmt.Errorf("it is still on the hub, with the finalizers %v", held.GetFinalizers())
	}
	return framework.IgnoreNotFound(err)
}

func (reference) byDefault() outcome { return orphan }
