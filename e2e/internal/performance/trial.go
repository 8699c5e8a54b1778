package performance

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

const (
	trialLabel        = "kubetest.io/performance"
	hollowLabel       = "kubetest.io/hollow"
	nodesPerNamespace = 100
	// systemPods is how many of a node's pods are left to the cluster itself.
	systemPods = 10
)

// trial is one spec's use of the cluster, and its findings.
type trial struct {
	f    *framework.Framework
	name string

	hollow        bool // the pods go to hollow nodes only
	nodes, room   int  // room is the number of pods that fit
	podsPerNode   int
	podsPerSecond int
	namespaces    []string

	pods       *tracker
	calls      histograms // when the timing began
	next       time.Time  // when pace lets the next change through
	violations []string
}

func begin(ctx context.Context, f *framework.Framework, name string) *trial {
	t := &trial{
		f: f, name: name,
		podsPerNode: setting("KUBETEST_PODS_PER_NODE", 30), podsPerSecond: setting("KUBETEST_PODS_PER_SECOND", 10),
	}
	t.measureCluster(ctx)
	t.pods = track(ctx, f.Client, trialLabel+"="+f.Namespace)
	t.namespaces = []string{f.Namespace}
	ginkgo.DeferCleanup(t.clear)
	// The labels are how a person finds the namespaces of a killed suite.
	labels := framework.Must(f.Client.CoreV1().Namespaces().Get(ctx, f.Namespace, metav1.GetOptions{})).Labels
	delete(labels, corev1.LabelMetadataName)
	for len(t.namespaces)*nodesPerNamespace < t.nodes {
		namespace := &corev1.Namespace{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("%s-%d", f.Namespace, len(t.namespaces)), Labels: labels},
		}
		t.namespaces = append(t.namespaces, namespace.Name)
		framework.Must(f.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}))
	}
	t.calls = framework.Must(scrape(ctx, f.Client))
	return t
}

func setting(variable string, fallback int) int {
	text := os.Getenv(variable)
	if text == "" {
		return fallback
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > 100000 {
		ginkgo.Fail(fmt.Sprintf("%s=%s: want a whole number from 1 to 100000", variable, text))
	}
	return n
}

// measureCluster counts the hollow nodes if there are any, and else those that take ordinary pods.
func (t *trial) measureCluster(ctx context.Context) {
	nodes := framework.Must(t.f.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: hollowLabel + "=true"})).Items
	nodes = slices.DeleteFunc(nodes, func(node corev1.Node) bool { return node.Spec.Unschedulable || !framework.NodeReady(&node) })
	if t.hollow = len(nodes) > 0; !t.hollow {
		nodes = t.f.RequireNodes(ctx, 1)
	}
	t.nodes = len(nodes)
	for _, node := range nodes {
		t.room += max(0, int(node.Status.Allocatable.Pods().Value())-systemPods)
	}
	if t.room < 4 {
		ginkgo.Skip(fmt.Sprintf("needs room for pods, and no node takes many more than %d", systemPods))
	}
}

// clear waits for the pods to go, so that their deletion is not measured by the next spec.
func (t *trial) clear(ctx context.Context) {
	defer t.pods.stop()
	framework.Must(t, t.deleteNamespaces(ctx))
	if !ginkgo.CurrentSpecReport().Failed() {
		t.awaitPods(ctx, 0)
	}
}

// deleteNamespaces persists, since the trial may have overloaded the API server.
func (t *trial) deleteNamespaces(ctx context.Context) error {
	left := slices.Clone(t.namespaces)
	const what = "the API server to accept the deletion of the namespaces"
	return framework.Poll(ctx, t.f.Info.Timeouts[control.Controller], what, func(ctx context.Context) (problem error) {
		left = slices.DeleteFunc(left, func(name string) bool {
			err := framework.IgnoreNotFound(t.f.Client.CoreV1().Namespaces().Delete(ctx, name, metav1.DeleteOptions{}))
			if err != nil {
				problem = fmt.Errorf("delete %s: %w", name, err)
			}
			return err == nil
		})
		return problem
	})
}

// pace waits until a change to this many pods fits the rate of churn.
func (t *trial) pace(ctx context.Context, pods int) {
	select {
	case <-ctx.Done():
		ginkgo.Fail(fmt.Sprintf("stopped: %v", context.Cause(ctx)))
	case <-time.After(time.Until(t.next)):
	}
	t.next = time.Now().Add(time.Duration(pods) * time.Second / time.Duration(t.podsPerSecond))
}

// awaitPods waits until exactly count pods exist, all of them Ready.
func (t *trial) awaitPods(ctx context.Context, count int) {
	existing, ready, _ := t.pods.count()
	outstanding := max(count-ready, existing-count)
	allowance := max(2*time.Minute, t.f.Info.Timeouts[control.PodStart], time.Duration(outstanding)*time.Second/leastThroughput)
	err := framework.Poll(ctx, allowance, fmt.Sprintf("%d Ready pods", count), func(context.Context) error {
		switch existing, ready, failure := t.pods.count(); {
		case failure != nil:
			return framework.GiveUp(failure)
		case existing != count || ready != count:
			return fmt.Errorf("%d pods, of which %d are Ready", existing, ready)
		}
		return nil
	})
	framework.Must(count, err)
}
