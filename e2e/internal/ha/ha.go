// Package ha tests a control plane that grows and shrinks under a running cluster.
package ha

import (
	"context"
	"fmt"
	"slices"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

// Register adds the specs to Ginkgo's tree.
func Register() {
	framework.Describe("HA control plane", framework.SIG("cluster-lifecycle"), framework.Feature(control.HAMaster),
		framework.Serial, framework.Disruptive, specs)
}

func specs() {
	f := framework.New("ha")
	var first control.Replica
	ginkgo.BeforeEach(func(ctx context.Context) {
		f.Require(control.HAMaster)
		replicas := framework.Must(f.Control().Replicas(ctx))
		if len(replicas) != 1 {
			ginkgo.Skip(fmt.Sprintf("needs a control plane of one replica to start from, and this one has %d", len(replicas)))
		}
		first = replicas[0]
		ginkgo.DeferCleanup(removeAllBut, f, first, ginkgo.NodeTimeout(2*f.Info.Timeouts[control.ReplicaChange]))
	})

	framework.It("grows to three replicas in one zone and shrinks back", func(ctx context.Context) {
		growAndShrink(ctx, f, first, first.Zone, first.Zone)
	})

	framework.It("grows to three replicas across zones and shrinks back", func(ctx context.Context) {
		others := slices.DeleteFunc(slices.Clone(f.Info.Zones), func(zone string) bool { return zone == first.Zone })
		if len(others) == 0 {
			ginkgo.Skip(fmt.Sprintf("needs a second zone, and the cluster has only %v", f.Info.Zones))
		}
		growAndShrink(ctx, f, first, others[0], others[1%len(others)])
	})
}

// growAndShrink adds a replica in each zone and removes them, oldest first, checking the cluster after every step.
func growAndShrink(ctx context.Context, f *framework.Framework, first control.Replica, zones ...string) {
	replicas, witness := []control.Replica{first}, newWitness(ctx, f)
	witness.check(ctx, replicas)
	for _, zone := range zones {
		change(ctx, f, fmt.Sprintf("add a replica in zone %q", zone), func(ctx context.Context) error {
			added, err := f.Control().AddReplica(ctx, zone)
			replicas = append(replicas, added)
			return err
		})
		gomega.Expect(replicas[len(replicas)-1].Zone).To(gomega.Equal(zone), "the new replica's zone")
		witness.check(ctx, replicas)
	}
	for len(replicas) > 1 {
		change(ctx, f, "remove replica "+replicas[1].Name, func(ctx context.Context) error {
			return f.Control().RemoveReplica(ctx, replicas[1].Name)
		})
		replicas = slices.Delete(replicas, 1, 2)
		witness.check(ctx, replicas)
	}
}

func change(ctx context.Context, f *framework.Framework, what string, do func(context.Context) error) {
	ginkgo.GinkgoHelper()
	f.Await(ctx, control.ReplicaChange, "the deployer to "+what, func(ctx context.Context) error {
		err := do(ctx)
		if err != nil {
			return framework.GiveUp(err) // a second try could add a second replica
		}
		return nil
	})
}

func removeAllBut(ctx context.Context, f *framework.Framework, keep control.Replica) error {
	replicas, err := f.Control().Replicas(ctx)
	if err != nil {
		return err
	}
	for _, replica := range replicas {
		if replica.Name != keep.Name {
			if err := f.Control().RemoveReplica(ctx, replica.Name); err != nil {
				return err
			}
		}
	}
	return nil
}
