package local_test

import (
	"context"
	"errors"
	"maps"
	"os/exec"
	"strings"
	"testing"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/internal/kube"
)

// failedUpgrades leaves the upgrades that work to test/upgrade.
func (f fixture) failedUpgrades(t *testing.T) {
	upgrader := deployertest.As[deployers.Upgrader](t, f.deployer, f.ref)
	to := deployers.Upgrade{Spec: deployers.Spec{Binaries: maps.Clone(config(t, nil).Spec.Binaries)}}
	to.Spec.Binaries["kube-apiserver"] = must(exec.LookPath("false"))(t)
	if err := upgrader.Upgrade(patient(t), f.ref, to); err == nil ||
		!strings.Contains(err.Error(), "upgrade kube-apiserver on control-plane-2") {
		t.Errorf("an upgrade to a broken API server: %v", err)
	}
	f.awaitPod(t, "second", "Ready") // the old one is back

	stopper := deployertest.As[deployers.NodeStopper](t, f.deployer, f.ref)
	check(t, stopper.StopNode(patient(t), f.ref, "node-2"))
	if err := upgrader.Upgrade(patient(t), f.ref, to); err == nil || !strings.Contains(err.Error(), "until every node is Ready: node-2") {
		t.Errorf("an upgrade with a stopped node: %v", err)
	}
	check(t, stopper.StartNode(patient(t), f.ref, "node-2"))
}

func (f fixture) drain(t *testing.T) {
	f.deploy(t, "guarded")
	f.awaitDeployment(t, "guarded")
	selector, budgets := &metav1.LabelSelector{
		MatchLabels: map[string]string{"app": "guarded"},
	}, f.client.PolicyV1().PodDisruptionBudgets("default")
	must(budgets.Create(t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "keep-one"}, Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: selector, MinAvailable: new(intstr.FromInt32(1)),
		},
	}, metav1.CreateOptions{}))(t)
	pod := must(f.client.CoreV1().Pods("default").List(t.Context(), metav1.ListOptions{LabelSelector: "app=guarded"}))(t).Items[0]

	check(t, kube.Until(patient(t), "a drain to be refused", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		err := kube.Drain(ctx, f.client, pod.Spec.NodeName)
		if err == nil {
			t.Fatal("the drain broke the budget")
		}
		if errors.Is(err, context.DeadlineExceeded) && strings.Contains(err.Error(), "keep-one") {
			return nil
		}
		return err
	}))
	f.awaitPod(t, pod.Name, "Ready")
	check(t, budgets.Delete(t.Context(), "keep-one", metav1.DeleteOptions{}))
	check(t, kube.Drain(patient(t), f.client, pod.Spec.NodeName))
	f.awaitPod(t, pod.Name, "gone")
	check(t, kube.Uncordon(patient(t), f.client, pod.Spec.NodeName))
}
