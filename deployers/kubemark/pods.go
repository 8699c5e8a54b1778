package kubemark

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/local/hollow"
	"github.com/kubetest/kubetest/internal/kube"
)

// carriers are the pods that hold the hollow nodes, in a namespace of their own on the host cluster.
type carriers struct{ layout }

func (l layout) namespace() string { return l.nodes.Prefix }

func (l layout) hostClient() (kubernetes.Interface, error) {
	return kube.Client(cmp.Or(l.ref.Options["host-kubeconfig"], l.ref.Kubeconfig()))
}

func (l layout) clients() (host, base kubernetes.Interface, err error) {
	if host, err = l.hostClient(); err == nil {
		base, err = kube.Client(l.ref.Kubeconfig())
	}
	return host, base, err
}

func (l layout) startPods(ctx context.Context, log *slog.Logger) error {
	host, base, err := l.clients()
	if err != nil {
		return err
	}
	// A host that cannot be reached fails here, before Down has anything to look for on it.
	if _, err := host.CoreV1().Namespaces().Get(ctx, l.namespace(), metav1.GetOptions{}); ignoreNotFound(err) != nil {
		return fmt.Errorf("reach the host cluster: %w", err)
	}
	if err := os.MkdirAll(l.daemon().Dir(), 0o700); err != nil {
		return err
	}
	kubeconfig, err := l.grantAccess(ctx, base)
	if err != nil {
		return fmt.Errorf("give the hollow nodes access to the base: %w", err)
	}
	namespace := &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: l.namespace(), Labels: map[string]string{fleetLabel: l.nodes.Prefix}},
	}
	if _, err = host.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err == nil {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: secretName}, Data: map[string][]byte{secretName: kubeconfig}}
		_, err = host.CoreV1().Secrets(l.namespace()).Create(ctx, secret, metav1.CreateOptions{})
	}
	if err != nil {
		return fmt.Errorf("prepare the host cluster: %w", err)
	}
	log.Info("starting the pods that carry the hollow nodes", "namespace", l.namespace())
	return carriers{l}.Resize(ctx, l.ref, l.count)
}

func (c carriers) Resize(ctx context.Context, _ deployers.Ref, count int) error {
	if count < 0 || count > hollow.MaxNodes {
		return fmt.Errorf("cannot have %d hollow nodes: the most is %d", count, hollow.MaxNodes)
	}
	host, base, err := c.clients()
	if err != nil {
		return err
	}
	wanted, err := c.apply(ctx, host, count)
	if err != nil {
		return fmt.Errorf("deploy on the host cluster: %w", err)
	}
	allRunning := func(ctx context.Context) error { return c.running(ctx, host, wanted) }
	if err := kube.Until(ctx, "the pods that carry the hollow nodes", allRunning); err != nil {
		return err
	}
	if err := removeNodes(ctx, base, c.nodes, count); err != nil {
		return err
	}
	return kube.WaitNodes(ctx, base, selector(c.nodes), count)
}

// apply makes the host's Deployments carry count nodes, and returns them by slice.
func (c carriers) apply(ctx context.Context, host kubernetes.Interface, count int) (map[string]*appsv1.Deployment, error) {
	deployments, wanted := host.AppsV1().Deployments(c.namespace()), map[string]*appsv1.Deployment{}
	for first, perPod := 0, c.ref.Options.Int("hollow-nodes-per-pod"); first < count; first += perPod {
		want, err := c.carrier(first, min(perPod, count-first))
		if err != nil {
			return nil, err
		}
		wanted[want.Labels[sliceLabel]] = want
		err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			_, err := deployments.Update(ctx, want, metav1.UpdateOptions{})
			if apierrors.IsNotFound(err) {
				_, err = deployments.Create(ctx, want, metav1.CreateOptions{})
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	listed, err := deployments.List(ctx, metav1.ListOptions{LabelSelector: sliceLabel})
	if err != nil {
		return nil, err
	}
	for _, have := range listed.Items {
		if wanted[have.Labels[sliceLabel]] == nil {
			err = errors.Join(err, ignoreNotFound(deployments.Delete(ctx, have.Name, metav1.DeleteOptions{})))
		}
	}
	return wanted, err
}

// running returns nil when the wanted pods run, and no others.
func (c carriers) running(ctx context.Context, host kubernetes.Interface, wanted map[string]*appsv1.Deployment) error {
	pods, err := host.CoreV1().Pods(c.namespace()).List(ctx, metav1.ListOptions{LabelSelector: sliceLabel})
	if err != nil {
		return err
	}
	running := 0
	for _, pod := range pods.Items {
		want := wanted[pod.Labels[sliceLabel]]
		switch statuses := pod.Status.ContainerStatuses; {
		case pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded: // evicted, and replaced
		case want == nil || !slices.Equal(pod.Spec.Containers[0].Args, want.Spec.Template.Spec.Containers[0].Args):
			return fmt.Errorf("%s has not stopped", pod.Name)
		case len(statuses) > 0 && statuses[0].State.Waiting != nil:
			return fmt.Errorf("%s is waiting: %s %s", pod.Name, statuses[0].State.Waiting.Reason, statuses[0].State.Waiting.Message)
		case len(statuses) == 0 || statuses[0].State.Running == nil:
			return fmt.Errorf("%s is %s", pod.Name, pod.Status.Phase)
		default:
			running++
		}
	}
	if running != len(wanted) {
		return fmt.Errorf("%d of %d pods exist", running, len(wanted))
	}
	return nil
}

func (l layout) removePods(ctx context.Context) error {
	if !l.begun() {
		return nil
	}
	host, err := l.hostClient()
	if err != nil {
		return err
	}
	return kube.Until(ctx, "the host cluster to remove the namespace "+l.namespace(), func(ctx context.Context) error {
		namespace, err := host.CoreV1().Namespaces().Get(ctx, l.namespace(), metav1.GetOptions{})
		if err == nil && namespace.DeletionTimestamp == nil {
			err = host.CoreV1().Namespaces().Delete(ctx, l.namespace(), metav1.DeleteOptions{})
		}
		if err == nil {
			return errors.New("it is being deleted")
		}
		return ignoreNotFound(err)
	})
}

func (l layout) collectPodLogs(ctx context.Context, dir string) error {
	if !l.begun() {
		return nil
	}
	host, err := l.hostClient()
	if err != nil {
		return err
	}
	pods := host.CoreV1().Pods(l.namespace())
	listed, err := pods.List(ctx, metav1.ListOptions{LabelSelector: sliceLabel})
	if err = errors.Join(err, os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	for _, pod := range listed.Items {
		text, logErr := pods.GetLogs(pod.Name, &corev1.PodLogOptions{TailLines: new(int64(10000))}).DoRaw(ctx)
		if logErr != nil {
			text = fmt.Appendf(nil, "no log: %v\n", logErr)
		}
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, "hollow-"+pod.Name+".log"), text, 0o644))
	}
	return err
}
