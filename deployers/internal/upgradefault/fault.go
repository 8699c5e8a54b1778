// Package upgradefault makes an upgrade go wrong on request.
package upgradefault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/kube"
)

const (
	faultKey       = "upgrade-fault"
	losesData      = "loses-data"
	ignoresBudgets = "ignores-budgets"
	// suiteLabel marks the namespaces of the built-in suites. A fault harms no others.
	suiteLabel = "kubetest.io/e2e"
	// outage is how long ignoresBudgets leaves the cluster without a node.
	outage = 3 * time.Second
)

// Option is the option that Inject obeys.
func Option() deployers.Option {
	return deployers.Option{
		Key: faultKey,
		Help: "make an upgrade go wrong, to see that Feature:Upgrade notices: " +
			losesData + ", " + ignoresBudgets + " or both, comma-separated",
		Check: func(value string) (err error) {
			for _, fault := range (deployers.Options{faultKey: value}).List(faultKey) {
				err = errors.Join(err, deployers.OneOf(losesData, ignoresBudgets)(fault))
			}
			return err
		},
	}
}

// Inject does what a bad upgrade would do, if the options ask for that. Call it once the control plane is upgraded.
func Inject(ctx context.Context, client kubernetes.Interface, options deployers.Options) error {
	faults := options.List(faultKey)
	if len(faults) == 0 {
		return nil
	}
	namespaces, err := client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{LabelSelector: suiteLabel})
	if err != nil {
		return fmt.Errorf("inject the upgrade's fault: %w", err)
	}
	if slices.Contains(faults, losesData) {
		for _, namespace := range namespaces.Items {
			secrets := client.CoreV1().Secrets(namespace.Name)
			err = errors.Join(err, secrets.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
		}
	}
	if slices.Contains(faults, ignoresBudgets) {
		err = errors.Join(err, withoutNodes(ctx, client, func() (err error) {
			for _, namespace := range namespaces.Items {
				pods := client.CoreV1().Pods(namespace.Name)
				err = errors.Join(err, pods.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}))
			}
			return err
		}))
	}
	return err
}

// withoutNodes cordons all nodes at once, calls do, and uncordons them after a while.
func withoutNodes(ctx context.Context, client kubernetes.Interface, do func() error) error {
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{FieldSelector: "spec.unschedulable=false"})
	if err != nil {
		return err
	}
	set := func(unschedulable bool) (err error) {
		for _, node := range nodes.Items {
			err = errors.Join(err, kube.SetUnschedulable(ctx, client, node.Name, unschedulable))
		}
		return err
	}
	err = errors.Join(set(true), do())
	select {
	case <-ctx.Done():
	case <-time.After(outage):
	}
	return errors.Join(err, set(false))
}
