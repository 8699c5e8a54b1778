package kubemark

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers/local/hollow"
	"github.com/kubetest/kubetest/internal/kube"
)

// removeNodes deletes the fleet's Nodes but the first keep, and the pods on
// them, which nothing else would finish. What played those nodes must have stopped.
func removeNodes(ctx context.Context, client kubernetes.Interface, nodes hollow.Config, keep int) error {
	kept, surplus := map[string]bool{}, map[string]bool{}
	for number := range keep {
		kept[nodes.Name(number)] = true
	}
	var deletions errgroup.Group
	deletions.SetLimit(16)
	// Registrations that were under way when it stopped can still arrive.
	for known := -1; known < len(surplus); {
		known = len(surplus)
		listed, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{LabelSelector: selector(nodes)})
		if err != nil {
			return err
		}
		for _, node := range listed.Items {
			if name := node.Name; !kept[name] && !surplus[name] {
				surplus[name] = true
				deletions.Go(func() error { return ignoreNotFound(client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})) })
			}
		}
		if err := deletions.Wait(); err != nil {
			return err
		}
	}
	if len(surplus) == 0 {
		return nil
	}
	pods, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if surplus[pod.Spec.NodeName] {
			now := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
			deletions.Go(func() error {
				if err := client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, now); !apierrors.IsConflict(err) {
					return ignoreNotFound(err)
				}
				return nil // its name has passed to another pod
			})
		}
	}
	return deletions.Wait()
}

// leaveBase takes what we made out of a cluster that stays.
func (l layout) leaveBase(ctx context.Context) error {
	if !l.begun() {
		return nil
	}
	client, err := kube.Client(l.ref.Kubeconfig())
	if err != nil {
		return err
	}
	if err = removeNodes(ctx, client, l.nodes, 0); l.inPods {
		err = errors.Join(err, revokeAccess(ctx, client, l.nodes.Prefix))
	}
	return err
}

// begun is false if Up stopped before it made anything for the hollow nodes, even their directory.
func (l layout) begun() bool {
	_, err := os.Stat(l.daemon().Dir())
	return !errors.Is(err, fs.ErrNotExist)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
