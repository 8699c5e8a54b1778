// Package upgrade sets things up in a cluster, watches them while it is upgraded, and checks them afterwards.
package upgrade

import (
	"context"
	"fmt"
	"time"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

// subject is something that must live through an upgrade. Each has a spec.
type subject interface {
	setUp(ctx context.Context, f *framework.Framework)
	check(ctx context.Context, f *framework.Framework)
}

// watcher is a subject that is also looked at throughout the upgrade.
type watcher interface {
	// look must not fail the spec. It may be called although setUp has done nothing.
	look(ctx context.Context, f *framework.Framework)
}

// Register adds the specs to Ginkgo's tree.
func Register() {
	feature := framework.Feature(control.Upgrade)
	sig := framework.SIG("cluster-lifecycle")
	framework.Describe("An upgraded cluster", sig, feature, framework.Serial, framework.Disruptive, func() {
		f := framework.NewWithoutNamespace()
		ginkgo.Context("afterwards", ginkgo.Ordered, ginkgo.ContinueOnFailure, func() { specs(f) })
	})
}

func specs(f *framework.Framework) {
	var subjects []subject
	var namespace string
	ginkgo.BeforeAll(func(ctx context.Context) {
		if f.Info.Upgrade == nil {
			ginkgo.Skip("needs a version to upgrade to: run kubetest with --upgrade=VERSION")
		}
		namespace = createNamespace(ctx, f)
		for _, s := range subjects {
			s.setUp(ctx, f)
		}
		upgrade(ctx, f, subjects)
	})
	it := func(text string, s subject, args ...any) {
		subjects = append(subjects, s)
		ginkgo.GinkgoHelper()
		framework.It(text, append(args, func(ctx context.Context) {
			f.Namespace = namespace
			s.check(ctx, f)
		})...)
	}
	it("runs the new version, on nodes that take pods", &versions{})
	it("has its Secrets and ConfigMaps intact", &storedData{})
	it("has its custom resources intact", &customResource{})
	it("has kept a Deployment within its disruption budget, and still scales it", &deployment{})
	it("runs a StatefulSet's pods under their names", &statefulSet{})
	it("runs a DaemonSet's pod on every node", &daemonSet{})
	it("carries on with a running Job, and completes a suspended one", &jobs{})
	it("has the data of a disk", &disk{}, ginkgo.Label("Needs:"+control.PodDisks))
	it("serves at a load balancer's address, whose downtime is measured", &balancer{}, ginkgo.Label("Needs:"+control.LoadBalancer))
}

// createNamespace makes one that lasts through all the specs.
func createNamespace(ctx context.Context, f *framework.Framework) string {
	namespaces := f.Client.CoreV1().Namespaces()
	meta := metav1.ObjectMeta{GenerateName: "upgrade-", Labels: map[string]string{"kubetest.io/e2e": "true"}}
	name := framework.Must(namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{})).Name
	ginkgo.DeferCleanup(func(ctx context.Context) error {
		return framework.IgnoreNotFound(namespaces.Delete(ctx, name, metav1.DeleteOptions{}))
	}, ginkgo.NodeTimeout(time.Minute))
	f.Namespace = name
	f.Await(ctx, control.Controller, "the default ServiceAccount, without which no pod is admitted", func(ctx context.Context) error {
		_, err := f.Client.CoreV1().ServiceAccounts(name).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
	return name
}

func upgrade(ctx context.Context, f *framework.Framework, subjects []subject) {
	defer watch(ctx, f, subjects)()
	took := f.Await(ctx, control.ClusterUpgrade, fmt.Sprint("the upgrade to ", f.Info.Upgrade.Version), func(ctx context.Context) error {
		return framework.GiveUp(f.Control().Upgrade(ctx))
	})
	measure("duration", took)
}

func measure(name string, took time.Duration) {
	ginkgo.GinkgoHelper()
	framework.Measure(control.Measurement{Name: "upgrade/" + name, Value: took.Seconds(), Unit: "s"})
}
