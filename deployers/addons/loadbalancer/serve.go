package loadbalancer

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/cloud-provider/controllers/service"
	"k8s.io/component-base/featuregate"
	"k8s.io/component-base/metrics/prometheus/controllers"

	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/internal/kube"
)

const workers = 4

// serve is the daemon: the Service controller over our provider.
func serve(ctx context.Context, self *daemon.Self, config settings) error {
	client, err := kube.Client(self.Ref.Kubeconfig())
	if err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactory(client, time.Hour) // the controller shortens the period
	slices := endpoints{factory.Discovery().V1().EndpointSlices().Lister()}
	events := record.NewBroadcaster(record.WithContext(ctx))
	events.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.CoreV1().Events("")})

	cloud := newProvider(config, nodePorts{slices}, self.Log,
		events.NewRecorder(scheme.Scheme, corev1.EventSource{Component: "kubetest-" + name}))
	if config.Hollow {
		pods := newResponders(slices)
		go pods.pruneUntilDone(ctx)
		cloud.backends, cloud.dial = hollowPods{pods, isRealIn(ctx, client)}, hollowDialer(self.Ref)
	} else if cloud.dial, err = kindDialer(ctx, self.Ref, config.Route); err != nil {
		return err
	}
	controller, err := service.New(balancerCloud{cloud}, client, factory.Core().V1().Services(),
		factory.Core().V1().Nodes(), "kubetest", featuregate.NewFeatureGate())
	if err != nil {
		return err
	}
	factory.Start(ctx.Done())
	if factory.WaitForCacheSync(ctx.Done()); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	self.Started(nil)
	controller.Run(ctx, workers, controllers.NewControllerManagerMetrics("kubetest"))
	return nil
}
