package dnsautoscaler

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"time"

	"github.com/kubernetes-sigs/cluster-proportional-autoscaler/pkg/autoscaler/controller"
	"github.com/kubernetes-sigs/cluster-proportional-autoscaler/pkg/autoscaler/controller/plugin"
	"github.com/kubernetes-sigs/cluster-proportional-autoscaler/pkg/autoscaler/k8sclient"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/internal/kube"
)

const (
	pollPeriod = 250 * time.Millisecond
	// nodeLag lets the autoscaler's own watch of the nodes see what ours has.
	nodeLag = 20 * time.Millisecond
)

// serve does on a hollow cluster what the autoscaler's pod would, and only while
// that pod is Ready. The loop is ours, since upstream's cannot be stopped and
// listens on every interface.
func serve(ctx context.Context, self *daemon.Self, config settings) error {
	// The autoscaler's packages would otherwise leave log files in the temporary directory.
	if err := flag.Set("logtostderr", "true"); err != nil {
		return err
	}
	client, err := kube.Client(self.Ref.Kubeconfig())
	if err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0, informers.WithNamespace(namespace),
		informers.WithTweakListOptions(func(o *metav1.ListOptions) { o.LabelSelector = podSelector }))
	pods := factory.Core().V1().Pods().Lister()
	factory.Start(ctx.Done())
	changed := watchInputs(ctx, client, config.ConfigMap)
	cluster, err := k8sclient.NewK8sClient(client, namespace, "deployment/"+config.Target, "")
	if err != nil {
		return err
	}
	self.Started(nil)

	scaler, said := &scaler{cluster: cluster, configMap: config.ConfigMap}, ""
	for ticks := time.Tick(pollPeriod); ; {
		state := "running"
		if own, _ := pods.List(labels.Everything()); !slices.ContainsFunc(own, kube.PodReady) {
			state = "stopped: the autoscaler has no Ready pod"
		} else if err := scaler.round(); err != nil {
			state = "failing: " + err.Error()
		}
		if state != said {
			self.Log.Info(state)
			said = state
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		case <-changed:
		}
	}
}

// watchInputs returns a channel that has a value whenever the ConfigMap or a node has changed, so that a change need not
// wait for the next poll.
func watchInputs(ctx context.Context, client kubernetes.Interface, configMap string) <-chan struct{} {
	changed := make(chan struct{}, 1)
	tell := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	core := client.CoreV1().RESTClient()
	_, maps := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(core, "configmaps", namespace, fields.OneTermEqualSelector("metadata.name", configMap)),
		ObjectType:    &corev1.ConfigMap{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(any) { tell() }, DeleteFunc: func(any) { tell() }, UpdateFunc: func(_, _ any) { tell() },
		},
	})
	soon := func(any) { time.AfterFunc(nodeLag, tell) }
	_, nodes := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(core, "nodes", "", fields.OneTermEqualSelector("spec.unschedulable", "false")),
		ObjectType:    &corev1.Node{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: soon, DeleteFunc: soon},
		Transform: func(node any) (any, error) {
			return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.(*corev1.Node).Name}}, nil
		},
	})
	go maps.RunWithContext(ctx)
	go nodes.RunWithContext(ctx)
	return changed
}

type scaler struct {
	cluster   k8sclient.K8sClient
	configMap string
	mode      controller.Controller // nil until a valid ConfigMap is read
}

func (s *scaler) round() error {
	params, err := s.cluster.FetchConfigMap(namespace, s.configMap)
	if apierrors.IsNotFound(err) {
		params, err = s.cluster.CreateConfigMap(namespace, s.configMap, map[string]string{defaultMode: defaultParams})
	}
	if err != nil {
		return fmt.Errorf("read ConfigMap %s: %w", s.configMap, err)
	}
	if s.mode == nil || s.mode.GetParamsVersion() != params.ResourceVersion {
		if s.mode, err = plugin.EnsureController(s.mode, params); err != nil {
			return err
		}
	}
	size, err := s.cluster.GetClusterStatus()
	if err != nil {
		return err
	}
	replicas, err := s.mode.GetExpectedReplicas(size)
	if err != nil {
		return err
	}
	return s.cluster.UpdateReplicas(replicas)
}
