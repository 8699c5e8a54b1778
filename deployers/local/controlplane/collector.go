package controlplane

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/kubetest/kubetest/internal/kube"
)

// The garbage collector looks for new kinds every 30 seconds, and no flag changes that. Until it has, the
// objects that a custom resource owns outlive it, and a test here is over by then. So each new CRD gets a
// second collector, which knows the kinds of its own start, until the first one has caught up.

const (
	secondCollector = "garbage-collector"
	catchUpTime     = 35 * time.Second
	// settleTime lets the CRDs of one installation arrive.
	settleTime = 300 * time.Millisecond
)

// followDefinitions starts second collectors for as long as the plane lives.
func (p *Plane) followDefinitions() error {
	config, err := kube.Config(p.EarlyKubeconfig())
	if err != nil {
		return err
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return err
	}
	definitions := client.Resource(schema.GroupVersionResource{
		Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions",
	})
	changed := make(chan struct{}, 1)
	tell := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return definitions.List(ctx, options)
			},
			WatchFuncWithContext: definitions.Watch,
		},
		ObjectType: &metav1.PartialObjectMetadata{},
		Handler: cache.ResourceEventHandlerFuncs{AddFunc: tell, UpdateFunc: func(old, now any) {
			// A kind is served once its status says so, and a status leaves the generation as it is.
			if now := now.(metav1.Object); now.GetGeneration() == old.(metav1.Object).GetGeneration() && now.GetDeletionTimestamp() == nil {
				tell(now)
			}
		}},
	})
	go informer.RunWithContext(p.life)
	go p.renewCollector(changed)
	return nil
}

// renewCollector waits longer each time while CRDs keep coming, since each start takes most of a second of CPU.
func (p *Plane) renewCollector(changed <-chan struct{}) {
	var caughtUp <-chan time.Time
	for pause := settleTime; ; {
		select {
		case <-p.life.Done():
			return
		case <-caughtUp:
			pause = settleTime
			p.replaceCollector(false)
			continue
		case <-changed:
		}
		select {
		case <-p.life.Done():
			return
		case <-time.After(pause):
		}
		select {
		case <-changed: // the collector that now starts knows of it
		default:
		}
		p.replaceCollector(true)
		pause, caughtUp = min(2*pause, catchUpTime/4), time.After(catchUpTime)
	}
}

func (p *Plane) replaceCollector(wanted bool) {
	_ = p.change(p.life, func(context.Context) error { // it fails only once the plane has ended
		if p.stopController(secondCollector); wanted && p.controllers[ControllerManager] != nil {
			args := p.controllerManagerFlags().overriddenBy(flags{
				"--controllers=garbagecollector", "--secure-port=0", "--leader-elect=false",
			})
			p.controllers[secondCollector] = p.spawn(secondCollector, p.config.Binaries[ControllerManager], args, "")
		}
		return nil
	})
}
