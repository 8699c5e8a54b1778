package apps

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

func cronJobSpecs() {
	f := framework.New("cronjob")

	framework.It("controls its Jobs, replaces a deleted one and takes them along when deleted", func(ctx context.Context) {
		cronJobs, jobs := f.Client.BatchV1().CronJobs(f.Namespace), f.Client.BatchV1().Jobs(f.Namespace)
		cronJob := framework.Must(cronJobs.Create(ctx, &batchv1.CronJob{
			ObjectMeta: metav1.ObjectMeta{Name: "often"},
			Spec: batchv1.CronJobSpec{
				Schedule:          "@every 1s",
				ConcurrencyPolicy: batchv1.ForbidConcurrent,
				JobTemplate:       batchv1.JobTemplateSpec{Spec: endlessJob("often")},
			},
		}, metav1.CreateOptions{}))

		// Job names have a resolution of one minute, so only the UID tells two of these apart.
		awaitActiveJob := func(what string, old *batchv1.Job) (job *batchv1.Job) {
			ginkgo.GinkgoHelper()
			f.Await(ctx, control.Controller, what, func(ctx context.Context) error {
				now, err := cronJobs.Get(ctx, cronJob.Name, metav1.GetOptions{})
				switch {
				case err != nil:
					return err
				case slices.ContainsFunc(now.Status.Active, func(ref corev1.ObjectReference) bool { return ref.UID == old.UID }):
					return errors.New("the deleted Job is still in status.active")
				case len(now.Status.Active) != 1:
					return fmt.Errorf("%d Jobs in status.active", len(now.Status.Active))
				}
				job, err = jobs.Get(ctx, now.Status.Active[0].Name, metav1.GetOptions{})
				return err
			})
			gomega.Expect(controlledBy(job, "CronJob", cronJob)).To(gomega.Succeed())
			return job
		}
		first := awaitActiveJob("the CronJob to start a Job", &batchv1.Job{})

		ginkgo.By("deleting Job " + first.Name)
		gomega.Expect(jobs.Delete(ctx, first.Name, cascade())).To(gomega.Succeed())
		awaitActiveJob("the CronJob to replace the deleted Job", first)

		ginkgo.By("deleting the CronJob")
		gomega.Expect(cronJobs.Delete(ctx, cronJob.Name, cascade())).To(gomega.Succeed())
		f.Await(ctx, control.Controller, "its Jobs to be deleted with it", func(ctx context.Context) error {
			list, err := jobs.List(ctx, metav1.ListOptions{})
			if err == nil && len(list.Items) > 0 {
				return fmt.Errorf("the Job %s still exists", list.Items[0].Name)
			}
			return err
		})
	})
}
