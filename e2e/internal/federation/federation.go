// Package federation tests what becomes of an object's copies in the members of
// a federation when the object is deleted on the hub.
package federation

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

// heldTime is how long a deletion is seen to wait for a member, after the others have done their part.
const heldTime = 3 * time.Second

// Register adds the specs to Ginkgo's tree.
func Register() {
	// These specs are many and short, so they go last, and fill the time in which the others wait.
	sig := framework.SIG("multicluster")
	framework.Describe("Federated copies", sig, framework.Feature(control.Federated), ginkgo.SpecPriority(-1), func() {
		f := framework.NewWithoutNamespace()
		for _, kind := range []struct {
			text string
			new  func() object
		}{
			{"of a Namespace", newNamespace},
			{"of a Secret", newSecret},
			{"of a DaemonSet", newDaemonSet},
			{"of an Ingress", newIngress},
		} {
			for _, request := range deletions() {
				framework.It(kind.text+" "+request.text, func(ctx context.Context) { testDeletion(ctx, connect(f), kind.new(), request) })
			}
		}

		framework.It("of a Secret follow an update", func(ctx context.Context) {
			s, secret, changed := connect(f), newSecret(), newSecret()
			before := s.create(ctx, secret)
			changed.SetName(secret.GetName())
			gomega.Expect(s.spread(ctx, changed).uids).To(gomega.Equal(before.uids), "the copies were replaced, not updated")
		})

		const unreachableMember = "in an unreachable member hold up a deletion until it returns"
		framework.It(unreachableMember, framework.Serial, framework.Disruptive, func(ctx context.Context) {
			f.Require(control.StopMember)
			testUnreachable(ctx, connect(f))
		})
	})
}

func testDeletion(ctx context.Context, s system, o object, request deletion) {
	all := []copies{s.create(ctx, o)}
	if o.GetKind() == "Namespace" { // what it holds shares its fate
		content := newSecret()
		content.SetNamespace(o.GetName())
		all = append(all, s.create(ctx, content))
	}
	gomega.Expect(s.driver.delete(ctx, o, request)).To(gomega.Succeed(), "delete %s on the hub", o)
	s.awaitReleased(ctx, o)
	if cmp.Or(request.outcome, s.driver.byDefault()) == orphan {
		s.expectOrphans(ctx, all)
		return
	}
	for _, c := range all {
		s.expectGone(ctx, c.object)
	}
}

func testUnreachable(ctx context.Context, s system) {
	secret, away, others, runner := newSecret(), s.members[0], s.members[1:], s.f.Control()
	s.create(ctx, secret)

	ginkgo.By("stopping " + away.name)
	ginkgo.DeferCleanup(func(ctx context.Context) error { return runner.StartMember(ctx, away.name) },
		ginkgo.NodeTimeout(s.f.Info.Timeouts[control.ReplicaChange]))
	gomega.Expect(runner.StopMember(ctx, away.name)).To(gomega.Succeed())

	gomega.Expect(s.driver.delete(ctx, secret, cascading())).To(gomega.Succeed(), "delete %s on the hub", secret)
	what := "the copies of " + secret.String() + " to be deleted in the reachable members"
	s.f.Await(ctx, control.FederationSync, what, func(ctx context.Context) error {
		return gone(ctx, secret, others)
	})
	framework.Hold(ctx, heldTime, "the deletion of "+secret.String()+" to wait for "+away.name, func(ctx context.Context) error {
		if s.driver.released(ctx, secret) == nil {
			return errors.New("the hub has finished it")
		}
		return nil
	})

	ginkgo.By("starting " + away.name)
	gomega.Expect(runner.StartMember(ctx, away.name)).To(gomega.Succeed())
	s.awaitReleased(ctx, secret)
	s.expectGone(ctx, secret)
}
