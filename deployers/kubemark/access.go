package kubemark

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubetest/kubetest/internal/kube"
)

// grantAccess returns a kubeconfig for the pods. It has a node's rights in the
// base, so that the administrator's credentials stay on this machine.
func (l layout) grantAccess(ctx context.Context, base kubernetes.Interface) ([]byte, error) {
	server, err := l.serverForPods(ctx, base)
	if err != nil {
		return nil, err
	}
	const namespace = metav1.NamespaceSystem
	name := l.nodes.Prefix
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{fleetLabel: name}}
	account := &corev1.ServiceAccount{ObjectMeta: meta}
	if _, err := base.CoreV1().ServiceAccounts(namespace).Create(ctx, account, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	_, err = base.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "system:node"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: name}},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	// A token in a Secret lasts as long as its account, where a requested one could expire mid-test.
	meta.Annotations = map[string]string{corev1.ServiceAccountNameKey: name}
	request := &corev1.Secret{ObjectMeta: meta, Type: corev1.SecretTypeServiceAccountToken}
	secret, err := base.CoreV1().Secrets(namespace).Create(ctx, request, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	err = kube.Until(ctx, "the hollow nodes' token", func(ctx context.Context) (err error) {
		secret, err = base.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil && len(secret.Data[corev1.ServiceAccountTokenKey]) == 0 {
			return errors.New("the token controller has not filled in its Secret")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return clientcmd.Write(api.Config{
		Clusters: map[string]*api.Cluster{
			name: {Server: server, CertificateAuthorityData: secret.Data[corev1.ServiceAccountRootCAKey]},
		},
		AuthInfos:      map[string]*api.AuthInfo{name: {Token: string(secret.Data[corev1.ServiceAccountTokenKey])}},
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
}

func (l layout) serverForPods(ctx context.Context, base kubernetes.Interface) (string, error) {
	if server := l.ref.Options["hollow-api-server"]; server != "" {
		return server, nil
	}
	if l.ref.Options["host-kubeconfig"] == "" {
		service, err := base.CoreV1().Services(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		return "https://" + net.JoinHostPort(service.Spec.ClusterIP, "443"), nil
	}
	config, err := kube.Config(l.ref.Kubeconfig())
	if err != nil {
		return "", err
	}
	server, err := url.Parse(config.Host)
	if err == nil && (server.Hostname() == "localhost" || net.ParseIP(server.Hostname()).IsLoopback()) {
		return "", fmt.Errorf("pods on the host cluster cannot reach the base at %s; "+
			"give its address with --option hollow-api-server=URL", config.Host)
	}
	return config.Host, nil
}

func revokeAccess(ctx context.Context, base kubernetes.Interface, name string) error {
	return errors.Join(
		ignoreNotFound(base.RbacV1().ClusterRoleBindings().Delete(ctx, name, metav1.DeleteOptions{})),
		ignoreNotFound(base.CoreV1().ServiceAccounts(metav1.NamespaceSystem).Delete(ctx, name, metav1.DeleteOptions{})),
		ignoreNotFound(base.CoreV1().Secrets(metav1.NamespaceSystem).Delete(ctx, name, metav1.DeleteOptions{})))
}
