package apps

import (
	"context"
	"fmt"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

func jobSpecs() {
	f := framework.New("job")

	framework.It("adopts a matching orphan and releases a pod that no longer matches", func(ctx context.Context) {
		pods := f.Client.CoreV1().Pods(f.Namespace)
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "endless"}, Spec: endlessJob("endless")}
		job.Spec.Parallelism, job.Spec.Completions = new(int32(2)), new(int32(4))
		job = framework.Must(f.Client.BatchV1().Jobs(f.Namespace).Create(ctx, job, metav1.CreateOptions{}))
		pod := &f.AwaitReadyPods(ctx, "app=endless", 2)[0]
		gomega.Expect(controlledBy(pod, "Job", job)).To(gomega.Succeed())

		ginkgo.By("orphaning pod " + pod.Name)
		orphan := []byte(`{"metadata":{"ownerReferences":null}}`)
		pod = framework.Must(pods.Patch(ctx, pod.Name, types.MergePatchType, orphan, metav1.PatchOptions{}))
		gomega.Expect(pod.OwnerReferences).To(gomega.BeEmpty())
		f.Await(ctx, control.Controller, "the Job to adopt pod "+pod.Name, func(ctx context.Context) error {
			now, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			return controlledBy(now, "Job", job)
		})

		ginkgo.By("removing its labels")
		framework.Must(pods.Patch(ctx, pod.Name, types.MergePatchType, []byte(`{"metadata":{"labels":null}}`), metav1.PatchOptions{}))
		f.Await(ctx, control.Controller, "the Job to release pod "+pod.Name, func(ctx context.Context) error {
			now, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			if ref := metav1.GetControllerOf(now); ref != nil {
				return fmt.Errorf("it is controlled by %s %s", ref.Kind, ref.Name)
			}
			return nil
		})
	})
}
