package e2e

import (
	"cmp"
	"context"
	"math/rand/v2"
	"testing"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"

	"example.com/controller"
)

func TestE2E(t *testing.T) {
	framework.Setup()
	ginkgo.RunSpecs(t, "controller")
}

var _ = framework.Describe("The address controller", framework.Feature(control.LoadBalancer), func() {
	f := framework.New("address")
	var published *corev1.ConfigMap

	// Each spec has a controller of its own, in this process, and a Service that it has published.
	ginkgo.BeforeEach(func(ctx context.Context) {
		f.Require(control.LoadBalancer)
		running, stop := context.WithCancel(context.Background())
		ended := make(chan error)
		go func() { ended <- controller.Run(running, f.Client, f.Namespace) }()
		ginkgo.DeferCleanup(func() error {
			stop()
			return <-ended
		})

		// Balancers may share one address, where the last spec's Service still holds its port.
		port := 20000 + rand.Int32N(9000)
		framework.Must(f.Client.CoreV1().Services(f.Namespace).Create(ctx, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: "shop"},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: port}}},
		}, metav1.CreateOptions{}))
		took := f.Await(ctx, control.LoadBalancerCreate, "the address to be published", func(ctx context.Context) (err error) {
			published, err = f.Client.CoreV1().ConfigMaps(f.Namespace).Get(ctx, "shop-address", metav1.GetOptions{})
			return err
		})
		framework.Measure(control.Measurement{Name: "time to publish", Value: took.Seconds(), Unit: "s"})
	})

	framework.It("publishes a balancer's address", func(ctx context.Context) {
		service := framework.Must(f.Client.CoreV1().Services(f.Namespace).Get(ctx, "shop", metav1.GetOptions{}))
		ingress := service.Status.LoadBalancer.Ingress[0]
		gomega.Expect(published.Data).To(gomega.HaveKeyWithValue("host", cmp.Or(ingress.IP, ingress.Hostname)))
	})

	framework.It("withdraws the address of a Service that gives up its balancer", func(ctx context.Context) {
		framework.Must(f.Client.CoreV1().Services(f.Namespace).Patch(ctx, "shop", types.MergePatchType, []byte(`{"spec":{"type":"ClusterIP"}}`), metav1.PatchOptions{}))
		f.Await(ctx, control.Controller, "the address to be withdrawn", func(ctx context.Context) error {
			return framework.Gone(f.Client.CoreV1().ConfigMaps(f.Namespace).Get(ctx, published.Name, metav1.GetOptions{}))
		})
	})
})
