package controlplane

import (
	"context"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/internal/kube"
)

func (p *Plane) controllerManagerFlags() flags {
	ours := flags{
		"--kubeconfig=" + ControllerManager + ".kubeconfig",
		"--use-service-account-credentials",
		"--leader-elect=false",
		"--kube-api-qps=2000", "--kube-api-burst=4000",
		"--root-ca-file=pki/ca.crt",
		"--service-account-private-key-file=pki/service-accounts.key",
		"--flex-volume-plugin-dir=flex-volumes", // the default is a system directory, which it would create
		"--concurrent-namespace-syncs=20",
	}
	theirs := p.userFlags(ControllerManager)
	// A signer's own key excludes one for all signers.
	if !slices.ContainsFunc(theirs, func(word string) bool {
		name, _ := splitFlag(word)
		return strings.HasPrefix(name, "cluster-signing-") && strings.HasSuffix(name, "-file")
	}) {
		ours = append(ours, "--cluster-signing-cert-file=pki/ca.crt", "--cluster-signing-key-file=pki/ca.key")
	}
	if p.config.Nodes <= largeCluster {
		ours = append(ours, "--node-monitor-period=1s", "--pvclaimbinder-sync-period=2s")
	}
	if grace := p.config.NodeGrace; grace > 0 {
		// Each round of the monitor copies every node, so it keeps the pace of their leases.
		ours = ours.overriddenBy(flags{"--node-monitor-grace-period=" + grace.String(), "--node-monitor-period=" + (grace / 8).String()})
	}
	return append(slices.Concat(ours, servingFlags(ControllerManager, theirs)).overriddenBy(theirs).without("controllers"),
		"--controllers="+strings.Join(p.controllerList(), ","))
}

// servingFlags gives a component no port, unless the user wants one, as for its metrics.
func servingFlags(component string, theirs flags) flags {
	text, _ := theirs.value("secure-port")
	if port, _ := strconv.Atoi(text); port == 0 {
		return flags{"--secure-port=0"}
	}
	kubeconfig := component + ".kubeconfig"
	return flags{"--bind-address=" + loopback, "--authentication-kubeconfig=" + kubeconfig, "--authorization-kubeconfig=" + kubeconfig}
}

// controllerList is the value of --controllers, in which the first mention of a name counts.
func (p *Plane) controllerList() (list []string) {
	for _, name := range p.config.DisabledControllers {
		list = append(list, "-"+name)
	}
	if theirs := p.userFlags(ControllerManager); theirs.has("controllers") {
		return append(list, theirs.list("controllers")...)
	}
	if p.config.Nodes > largeCluster {
		// As a cluster grows, this controller patches each node again and again, with a hint that hollow nodes do not read.
		list = append(list, "-ttl")
	}
	return append(list, "*", "bootstrapsigner", "tokencleaner")
}

// runs reports whether a default controller runs, given its name and its alias.
func (p *Plane) runs(names ...string) bool {
	if !slices.Contains(p.config.Components, ControllerManager) {
		return false
	}
	list := p.controllerList()
	for _, item := range list {
		if name, off := strings.CutPrefix(item, "-"); slices.Contains(names, name) {
			return !off
		}
	}
	return slices.Contains(list, "*")
}

// MakesServiceAccounts reports whether a controller gives each namespace its default service account.
func (p *Plane) MakesServiceAccounts() bool {
	return p.runs("serviceaccount-controller", "serviceaccount")
}

// admissionFlags adds the user's plugins to kubeadm's. It turns off those that would
// hold every pod back for a controller that is off, unless the user asks for them.
func (p *Plane) admissionFlags() flags {
	theirs := p.userFlags(APIServer)
	if theirs.has("admission-control") { // which excludes the other two flags
		return nil
	}
	on, off := theirs.list("enable-admission-plugins"), theirs.list("disable-admission-plugins")
	if !slices.Contains(off, "NodeRestriction") {
		on = append(on, "NodeRestriction")
	}
	for plugin, served := range map[string]bool{
		"ServiceAccount":        p.MakesServiceAccounts(),
		"TaintNodesByCondition": p.runs("node-lifecycle-controller", "nodelifecycle"),
	} {
		if !served && !slices.Contains(on, plugin) {
			off = append(off, plugin)
		}
	}
	slices.Sort(off)
	return flags{"--enable-admission-plugins=" + strings.Join(on, ","), "--disable-admission-plugins=" + strings.Join(off, ",")}
}

// WaitServiceAccount waits for the default service account of the default namespace, and makes it if no controller will.
func (p *Plane) WaitServiceAccount(ctx context.Context) error {
	if p.MakesServiceAccounts() {
		return p.awaitWork(ctx, ControllerManager, func(ctx context.Context) error {
			return kube.WaitServiceAccount(ctx, p.client, metav1.NamespaceDefault)
		})
	}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	return kube.Until(ctx, "the default namespace", func(ctx context.Context) error {
		_, err := p.client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Create(ctx, account, metav1.CreateOptions{})
		return ignoreExists(err)
	})
}

// WaitWorking waits until a component that was started again is seen to do its work.
func (p *Plane) WaitWorking(ctx context.Context, component string) error {
	return p.whileAlive(ctx, func(ctx context.Context) error {
		switch {
		case component == ControllerManager && p.MakesServiceAccounts():
			return p.awaitWork(ctx, component, p.renewServiceAccount)
		case component == Scheduler:
			return p.awaitWork(ctx, component, func(ctx context.Context) error {
				return kube.WaitScheduler(ctx, p.client, p.schedulerName)
			})
		}
		return nil
	})
}

// renewServiceAccount has the controller manager make a service account again, in a namespace where no pod misses it.
func (p *Plane) renewServiceAccount(ctx context.Context) error {
	err := kube.Until(ctx, "the removal of a service account", func(ctx context.Context) error {
		err := p.client.CoreV1().ServiceAccounts(corev1.NamespaceNodeLease).Delete(ctx, "default", metav1.DeleteOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	return kube.WaitServiceAccount(ctx, p.client, corev1.NamespaceNodeLease)
}

func ignoreExists(err error) error {
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}
