// Package loadbalancer tests Services of type LoadBalancer, and session affinity.
package loadbalancer

import (
	"context"
	"fmt"
	"slices"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

const cleanupFinalizer = "service.kubernetes.io/load-balancer-cleanup"

// Register adds the specs to Ginkgo's tree.
func Register() {
	framework.Describe("LoadBalancer Service", framework.SIG("network"), framework.Feature(control.LoadBalancer), balancerSpecs)
	framework.Describe("ClientIP affinity", framework.SIG("network"), framework.Feature(control.LoadBalancer), affinitySpecs)
}

func balancerSpecs() {
	f := framework.New("loadbalancer")
	var web *app
	ginkgo.BeforeEach(func(ctx context.Context) {
		f.Require(control.LoadBalancer)
		web = startApp(ctx, f, 1)
	})

	framework.It("gets an address, and then serves on it within the lag allowance", func(ctx context.Context) {
		web.expose(ctx, corev1.ServiceTypeLoadBalancer)
		address, created := web.awaitAddress(ctx)
		web.measure("until it has an address", created, control.LoadBalancerCreate)
		web.measure("lag until it serves", web.awaitServing(ctx, address), control.LoadBalancerLag)
	})

	framework.It("follows changes of its node port and its port", func(ctx context.Context) {
		old := web.exposeAndServe(ctx)
		web.changeNodePort(ctx)
		web.awaitServing(ctx, old)

		ginkgo.By("changing the port")
		gomega.Expect(web.change(ctx, func(s *corev1.Service) { s.Spec.Ports[0].Port++ })).To(gomega.Succeed())
		// A cloud may rebuild the balancer for this, which is on the clock of creation.
		f.Await(ctx, control.LoadBalancerCreate, "the old port, "+old+", to stop serving", web.silent(old))
		address, _ := web.awaitAddress(ctx)
		f.Await(ctx, control.LoadBalancerCreate, "the new port, "+address+", to serve", web.serving(address))
	})

	framework.It("stops serving when scaled to zero, and serves again when scaled back", func(ctx context.Context) {
		address := web.exposeAndServe(ctx)
		web.scale(ctx, 0)
		web.awaitSilence(ctx, address)
		web.scale(ctx, 1)
		web.awaitServing(ctx, address)
	})

	framework.It("can be made of a ClusterIP Service, whose address goes dead when it is one again", func(ctx context.Context) {
		web.expose(ctx, corev1.ServiceTypeClusterIP)
		web.changeType(ctx, corev1.ServiceTypeNodePort)
		web.changeType(ctx, corev1.ServiceTypeLoadBalancer)
		address, _ := web.awaitAddress(ctx)
		web.awaitServing(ctx, address)

		web.changeType(ctx, corev1.ServiceTypeClusterIP)
		// The API server clears the address itself. Only the finalizer shows that the cloud has let go.
		const what = "the Service to lose its address and its cleanup finalizer"
		f.Await(ctx, control.LoadBalancerCreate, what, func(ctx context.Context) error {
			service, err := web.services().Get(ctx, appName, metav1.GetOptions{})
			if err == nil && (len(service.Status.LoadBalancer.Ingress) > 0 || slices.Contains(service.Finalizers, cleanupFinalizer)) {
				return fmt.Errorf("%d addresses, and the finalizers %v", len(service.Status.LoadBalancer.Ingress), service.Finalizers)
			}
			return err
		})
		web.awaitSilence(ctx, address)
	})

	framework.It("is held by the cleanup finalizer until its balancer is removed", func(ctx context.Context) {
		address := web.exposeAndServe(ctx)
		service := framework.Must(web.services().Get(ctx, appName, metav1.GetOptions{}))
		gomega.Expect(service.Finalizers).To(gomega.ContainElement(cleanupFinalizer),
			"a Service with a balancer must carry the cleanup finalizer")
		web.deleteService(ctx)
		web.awaitSilence(ctx, address)
	})
}
