package hollow

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/internal/kube"
)

const (
	// KubeletLeaseInterval is how often a kubelet renews its lease.
	KubeletLeaseInterval = 10 * time.Second
	// intervalsPerLease is how many renewals a lease would outlast.
	intervalsPerLease = 4
)

// LeaseIntervalFor keeps a cluster of any size to 100 renewals a second. At a kubelet's
// pace, the leases of a few thousand nodes would take the CPU that their pods need.
func LeaseIntervalFor(nodes int) time.Duration {
	return max(KubeletLeaseInterval, time.Duration(nodes/100)*time.Second)
}

// LeaseDuration is how long a node may be silent before it counts as lost.
func (c Config) LeaseDuration() time.Duration { return intervalsPerLease * c.leaseInterval() }

func (c Config) leaseInterval() time.Duration { return cmp.Or(c.LeaseInterval, KubeletLeaseInterval) }

// firstLease is how long after registering a fleet's nth node takes its lease.
// A crowd spreads its renewals evenly, and begins them once the rush is over:
// until then, the status that it registered with keeps a node Ready.
func (c Config) firstLease(n int) time.Duration {
	const crowd = 100
	if n < crowd {
		return 0
	}
	return c.leaseInterval()/2 + rand.N(c.leaseInterval())
}

func (f *Fleet) renewLease(ctx context.Context, name string) error {
	var m machine
	if !f.with(name, func(current *machine) { m = *current }) || m.power != running || m.uid == "" || m.uid == m.deleted {
		return nil // registering starts the renewals again
	}
	began, ctx := time.Now(), kube.AsNode(ctx, name)
	leases, lease := f.client.CoordinationV1().Leases(corev1.NamespaceNodeLease), m.lease.DeepCopy()
	if lease == nil {
		lease = &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}}
	}
	lease.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: name, UID: m.uid}}
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity: &name, LeaseDurationSeconds: new(int32(f.config.LeaseDuration().Seconds())),
		RenewTime: new(metav1.NewMicroTime(began)),
	}

	var err error
	if lease.ResourceVersion != "" {
		// Clearing the managed fields spares the API server tracking them at every renewal.
		lease.ManagedFields = []metav1.ManagedFieldsEntry{{}}
		lease, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	} else if lease, err = leases.Create(ctx, lease, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
		lease, err = leases.Get(ctx, name, metav1.GetOptions{})
		began = began.Add(-f.config.leaseInterval()) // it is still to be renewed
	}
	if err != nil {
		lease = nil
	}
	f.with(name, func(current *machine) { current.lease = lease })
	if err == nil {
		f.leaseQueue.AddAfter(name, f.config.leaseInterval()-time.Since(began))
	}
	return err
}
