// Package apps tests the workload controllers: Job, CronJob and PodDisruptionBudget.
package apps

import (
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/e2e/framework"
)

// Register adds the specs to Ginkgo's tree.
func Register() {
	framework.Describe("Job", framework.SIG("apps"), jobSpecs)
	framework.Describe("CronJob", framework.SIG("apps"), cronJobSpecs)
	framework.Describe("PodDisruptionBudget", framework.SIG("apps"), budgetSpecs)
}

func endlessJob(name string) batchv1.JobSpec {
	pod := framework.IdlePod(name)
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	return batchv1.JobSpec{Template: framework.Template(pod)}
}

// controlledBy says who controls object, unless that is the owner of this kind.
func controlledBy(object metav1.Object, kind string, owner metav1.Object) error {
	ref := metav1.GetControllerOf(object)
	switch {
	case ref == nil:
		return fmt.Errorf("%s has no controller", object.GetName())
	case ref.Kind != kind || ref.Name != owner.GetName() || ref.UID != owner.GetUID():
		return fmt.Errorf("%s is controlled by %s %s (%s)", object.GetName(), ref.Kind, ref.Name, ref.UID)
	}
	return nil
}

// cascade is sent with every deletion, since the default differs from kind to kind.
func cascade() metav1.DeleteOptions {
	return metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
}
