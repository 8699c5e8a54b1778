package dnsautoscaler

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/internal/kube"
)

// The names are those of Kubernetes' own add-on, which suites look for.
const (
	namespace   = metav1.NamespaceSystem
	objectName  = "kube-dns-autoscaler"
	appLabel    = "k8s-app"
	dnsApp      = "kube-dns"
	podSelector = appLabel + "=" + objectName

	defaultMode   = "linear"
	defaultParams = `{"coresPerReplica":256,"includeUnschedulableNodes":true,"nodesPerReplica":16,"preventSinglePointFailure":true}`
)

// ensureTarget returns the name of the DNS Deployment. A hollow cluster has none, and is given one.
func ensureTarget(ctx context.Context, client kubernetes.Interface, hollow bool) (string, error) {
	deployments := client.AppsV1().Deployments(namespace)
	found, err := deployments.List(ctx, metav1.ListOptions{LabelSelector: appLabel + "=" + dnsApp})
	switch {
	case err != nil:
		return "", fmt.Errorf("find the DNS Deployment: %w", err)
	case len(found.Items) == 1:
		return found.Items[0].Name, nil
	case len(found.Items) > 1 || !hollow:
		return "", fmt.Errorf("%s needs one Deployment labelled %s=%s in %s, and there are %d",
			name, appLabel, dnsApp, namespace, len(found.Items))
	}
	dns := deployment("coredns", dnsApp, corev1.Container{Name: "coredns", Image: "kubetest.invalid/coredns"})
	simulate(dns)
	if _, err := deployments.Create(ctx, dns, metav1.CreateOptions{}); err != nil {
		return "", fmt.Errorf("create the DNS Deployment: %w", err)
	}
	return dns.Name, nil
}

func createAutoscaler(ctx context.Context, client kubernetes.Interface, config settings, image string, hollow bool) error {
	meta, options := metav1.ObjectMeta{Name: objectName}, metav1.CreateOptions{}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: objectName, Namespace: namespace}}
	autoscaler := deployment(objectName, objectName, corev1.Container{
		Name: "autoscaler", Image: image,
		Command: []string{
			"/cluster-proportional-autoscaler", "--logtostderr=true", "--poll-period-seconds=1",
			"--namespace=" + namespace, "--configmap=" + config.ConfigMap, "--target=deployment/" + config.Target,
			fmt.Sprintf("--default-params={%q:%s}", defaultMode, defaultParams),
		},
		SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(65534)), AllowPrivilegeEscalation: new(false)},
	})
	autoscaler.Spec.Template.Spec.ServiceAccountName = objectName
	if hollow { // the pod only has to be Ready: the add-on's daemon does its work
		simulate(autoscaler)
	}

	rbac := client.RbacV1()
	err := errors.Join(
		errorOf(client.CoreV1().ServiceAccounts(namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: meta}, options)),
		errorOf(rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"list", "watch"}},
		}}, options)),
		errorOf(rbac.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
			ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: objectName},
		}, options)),
		errorOf(rbac.Roles(namespace).Create(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get", "create"}},
			{APIGroups: []string{"apps"}, Resources: []string{"deployments/scale"}, Verbs: []string{"get", "update"}},
		}}, options)),
		errorOf(rbac.RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
			ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: objectName},
		}, options)),
		errorOf(client.AppsV1().Deployments(namespace).Create(ctx, autoscaler, options)),
	)
	if err != nil {
		return fmt.Errorf("create the autoscaler: %w", err)
	}
	return nil
}

func simulate(d *appsv1.Deployment) {
	d.Spec.Template.Annotations = map[string]string{"kubetest.io/simulate": "true"}
}

func errorOf[T any](_ T, err error) error { return err }

func deployment(name, app string, container corev1.Container) *appsv1.Deployment {
	labels := map[string]string{appLabel: app}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{container}, TerminationGracePeriodSeconds: new(int64(1))},
			},
		},
	}
}

func decoyConfigMap() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: objectName}, Data: map[string]string{defaultMode: defaultParams}}
}

// awaitFirstRound waits for the ConfigMap that the autoscaler writes in its first round.
func awaitFirstRound(ctx context.Context, client kubernetes.Interface, config settings) error {
	return kube.Until(ctx, "the autoscaler to create its ConfigMap", func(ctx context.Context) error {
		_, missing := client.CoreV1().ConfigMaps(namespace).Get(ctx, config.ConfigMap, metav1.GetOptions{})
		if missing == nil {
			return nil
		}
		pods, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: podSelector})
		if err != nil {
			return err
		}
		if len(pods.Items) == 0 {
			return errors.New("it has no pod")
		}
		pod := pods.Items[0]
		for _, status := range pod.Status.ContainerStatuses {
			if waiting := status.State.Waiting; waiting != nil {
				return fmt.Errorf("pod %s: %s %s (the image is --option %s)", pod.Name, waiting.Reason, waiting.Message, imageOption)
			}
		}
		return fmt.Errorf("pod %s is %s: %w", pod.Name, pod.Status.Phase, missing)
	})
}
