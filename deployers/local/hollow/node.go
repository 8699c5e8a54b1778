package hollow

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/internal/kube"
)

// reportInterval is how often a kubelet posts a status that has not changed.
const reportInterval = 5 * time.Minute

// syncNode makes a Node show its machine. It writes only when something differs.
func (f *Fleet) syncNode(ctx context.Context, name string) error {
	var m machine
	var inUse []corev1.UniqueVolumeName
	if !f.with(name, func(current *machine) { m, inUse = *current, current.volumesInUse() }) {
		return nil
	}
	settle := func(settled bool) {
		f.with(name, func(current *machine) {
			current.settled = settled && current.power == m.power && current.uid == m.uid && current.version == m.version
		})
	}
	node := new(corev1.Node)
	found, err := unpack(f.nodes.GetStore(), name, node)
	switch {
	case err != nil:
		return err
	case m.power == retired:
		return f.retire(ctx, name, found, settle)
	case m.power == running && m.uid == "":
		return f.register(ctx, m.number)
	case !found:
		// Either the cache is behind, or somebody deleted the Node and there is nothing to wait for.
		settle(m.power == stopped || m.deleted == m.uid)
		return nil
	}

	status := node.Status.DeepCopy()
	if m.power == stopped {
		markLost(status, time.Now())
	} else {
		due := markHealthy(status, time.Now())
		mirrorExtendedResources(status)
		status.VolumesInUse = inUse
		m.describeKubelet(status)
		f.nodeQueue.AddAfter(name, time.Until(due)+rand.N(reportInterval/25))
	}
	if equality.Semantic.DeepEqual(status, &node.Status) {
		settle(m.power == stopped || kube.NodeReady(node) == nil)
		return nil
	}
	node.Status = *status
	_, err = f.client.CoreV1().Nodes().UpdateStatus(kube.AsNode(ctx, name), node, metav1.UpdateOptions{})
	return ignoreNotFound(err)
}

// register creates the Node, or adopts the one that exists.
func (f *Fleet) register(ctx context.Context, number int) error {
	name := f.config.Name(number)
	node := f.newNode(number)
	f.with(name, func(m *machine) {
		m.version = cmp.Or(m.version, f.version)
		m.features = featuresOf(m.version, f.config.FeatureGates)
		m.describeKubelet(&node.Status)
	})
	wanted := node
	node, err := f.client.CoreV1().Nodes().Create(kube.AsNode(ctx, name), wanted, metav1.CreateOptions{})
	if apierrors.IsForbidden(err) { // the user asked for a label that a kubelet may not give itself
		node, err = f.client.CoreV1().Nodes().Create(ctx, wanted, metav1.CreateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		node, err = f.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	}
	if err != nil {
		return err
	}
	f.with(name, func(m *machine) {
		m.uid = node.UID
		for _, t := range m.tenants {
			f.podQueue.Add(t)
		}
	})
	f.nodeQueue.Add(name)
	f.leaseQueue.AddAfter(name, f.config.firstLease(number-f.config.First))
	return nil
}

func (f *Fleet) retire(ctx context.Context, name string, cached bool, settle func(bool)) error {
	err := f.client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		settle(!cached)
		f.with(name, func(m *machine) {
			m.uid = ""
			for _, t := range m.tenants {
				f.podQueue.Add(t)
			}
		})
		return nil
	}
	return err
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
