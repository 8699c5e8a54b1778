//go:build bench

package local

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/kubetest/kubetest/e2e/framework"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// cluster is how every contender's work is observed.
type cluster struct {
	t      *testing.T
	client kubernetes.Interface
}

func connect(t *testing.T, kubeconfig string) cluster {
	config, err := framework.LoadConfig(kubeconfig)
	check(t, err)
	config.ContentType = runtime.ContentTypeProtobuf
	return cluster{t, kubernetes.NewForConfigOrDie(config)}
}

// nodes follows readiness until the test ends.
type nodes struct {
	mu    sync.Mutex
	ready map[string]bool
	flaps int // times that a Ready node stopped being so
}

func (n *nodes) count() (ready, flaps int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return len(n.ready), n.flaps
}

func (c cluster) awaitNodes(count int) *nodes {
	n := &nodes{ready: map[string]bool{}}
	saw := func(object any) {
		n.mu.Lock()
		defer n.mu.Unlock()
		if node := object.(*corev1.Node); framework.NodeReady(node) {
			n.ready[node.Name] = true
		} else if n.ready[node.Name] {
			delete(n.ready, node.Name)
			n.flaps++
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(c.client.CoreV1().RESTClient(), "nodes", "", fields.Everything()),
		ObjectType:    &corev1.Node{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: saw, UpdateFunc: func(_, object any) { saw(object) }},
	})
	go informer.RunWithContext(c.t.Context())
	clitest.Eventually(c.t, "the nodes", func() bool {
		ready, _ := n.count()
		return ready == count
	})
	return n
}

func (c cluster) runOnePod() {
	pods, pod := c.client.CoreV1().Pods("default"), framework.Pod("first", "pause")
	clitest.Eventually(c.t, "a pod to be admitted", func() bool {
		_, err := pods.Create(c.t.Context(), pod, metav1.CreateOptions{})
		return err == nil
	})
	clitest.Eventually(c.t, "the pod to be Ready", func() bool {
		pod, err := pods.Get(c.t.Context(), pod.Name, metav1.GetOptions{})
		return err == nil && framework.PodReady(pod)
	})
}

// runPods returns when count pods, in Deployments of 250, are Ready.
func (c cluster) runPods(count int) {
	deployments := c.client.AppsV1().Deployments("default")
	for made := 0; made < count; made += 250 {
		pod := framework.Pod(fmt.Sprintf("group-%d", made), "pause")
		_, err := deployments.Create(c.t.Context(), &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
			Spec: appsv1.DeploymentSpec{
				Replicas: new(int32(min(250, count-made))), Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
				Template: framework.Template(pod),
			},
		}, metav1.CreateOptions{})
		check(c.t, err)
	}
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Hour)
	defer cancel()
	for ready := 0; ready < count; time.Sleep(250 * time.Millisecond) {
		listed, err := deployments.List(ctx, metav1.ListOptions{})
		check(c.t, err)
		ready = 0
		for _, deployment := range listed.Items {
			ready += int(deployment.Status.ReadyReplicas)
		}
	}
}
