package apps

import (
	"context"
	"fmt"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

func budgetSpecs() {
	f := framework.New("budget")

	awaitBudget := func(ctx context.Context, healthy, allowed int32) {
		ginkgo.GinkgoHelper()
		what := fmt.Sprintf("the budget to count %d healthy pods and allow %d disruptions", healthy, allowed)
		f.Await(ctx, control.Controller, what, func(ctx context.Context) error {
			budget, err := f.Client.PolicyV1().PodDisruptionBudgets(f.Namespace).Get(ctx, "guarded", metav1.GetOptions{})
			if err != nil {
				return err
			}
			s := budget.Status
			if s.ObservedGeneration != budget.Generation || s.CurrentHealthy != healthy || s.DisruptionsAllowed != allowed {
				return fmt.Errorf("%d healthy and %d allowed, for generation %d of %d",
					s.CurrentHealthy, s.DisruptionsAllowed, s.ObservedGeneration, budget.Generation)
			}
			return nil
		})
	}
	evict := func(ctx context.Context, pod string) error {
		eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod, Namespace: f.Namespace}}
		return f.Client.CoreV1().Pods(f.Namespace).EvictV1(ctx, eviction)
	}
	expectRefusal := func(ctx context.Context, pod string) {
		ginkgo.GinkgoHelper()
		if err := evict(ctx, pod); !apierrors.IsTooManyRequests(err) || !apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) {
			ginkgo.Fail(fmt.Sprintf("the budget did not refuse the eviction of pod %s; the API's error was: %v", pod, err))
		}
	}

	framework.It("blocks an eviction, allows it once loosened, and then blocks the next", func(ctx context.Context) {
		f.RequireVersion(ctx, "1.22")
		pods, budgets := f.Client.CoreV1().Pods(f.Namespace), f.Client.PolicyV1().PodDisruptionBudgets(f.Namespace)
		for i := range 3 {
			pod := framework.IdlePod("guarded")
			pod.Name = fmt.Sprint("guarded-", i)
			framework.Must(pods.Create(ctx, pod, metav1.CreateOptions{}))
		}
		framework.Must(budgets.Create(ctx, &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Name: "guarded"},
			Spec: policyv1.PodDisruptionBudgetSpec{
				Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{"app": "guarded"}},
				MinAvailable: new(intstr.FromInt32(3)),
			},
		}, metav1.CreateOptions{}))
		f.AwaitReadyPods(ctx, "app=guarded", 3)
		awaitBudget(ctx, 3, 0)
		expectRefusal(ctx, "guarded-0")

		ginkgo.By("lowering minAvailable to 2")
		framework.Must(budgets.Patch(ctx, "guarded", types.MergePatchType, []byte(`{"spec":{"minAvailable":2}}`), metav1.PatchOptions{}))
		awaitBudget(ctx, 3, 1)
		gomega.Expect(evict(ctx, "guarded-0")).To(gomega.Succeed(), "evict a pod that the budget can spare")
		f.Await(ctx, control.PodDelete, "the evicted pod to be gone", func(ctx context.Context) error {
			return framework.Gone(pods.Get(ctx, "guarded-0", metav1.GetOptions{}))
		})
		awaitBudget(ctx, 2, 0)
		expectRefusal(ctx, "guarded-1")
	})
}
