package framework

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/kubetest/kubetest/deployers/control"
)

// namespaceLabel marks our namespaces, so that a person can find those of a killed suite.
const namespaceLabel = "kubetest.io/e2e"

// createNamespace first hands later the function that removes the namespace.
func (f *Framework) createNamespace(ctx context.Context, prefix string, later func(remove func(context.Context) error)) {
	f.test().Helper()
	// The name is ours to choose, so that a request that is cut short can still be undone.
	name := prefix + "-" + rand.String(8)
	namespaces := f.Client.CoreV1().Namespaces()
	ours := true
	later(func(ctx context.Context) error {
		if !ours {
			return nil
		}
		return Poll(ctx, choreTime/2, "the API server to accept the deletion of namespace "+name, func(ctx context.Context) error {
			return IgnoreNotFound(namespaces.Delete(ctx, name, metav1.DeleteOptions{}))
		})
	})

	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{namespaceLabel: "true"}}}
	if _, err := namespaces.Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		ours = !refused(err)
		f.test().Fatal("create the spec's namespace: " + err.Error())
	}
	f.Namespace = name
	f.Await(ctx, control.Controller, "the default ServiceAccount, without which no pod is admitted", func(ctx context.Context) error {
		_, err := f.Client.CoreV1().ServiceAccounts(name).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

// describeNamespace follows a failure. By the name, kubetest knows which of the evidence that it collects is this test's.
func (f *Framework) describeNamespace(ctx context.Context, out io.Writer) {
	const shownPods = 50
	ctx, cancel := context.WithTimeout(ctx, choreTime/2)
	defer cancel()
	fmt.Fprintf(out, "The test's namespace is %s\n", f.Namespace)
	pods, err := f.Client.CoreV1().Pods(f.Namespace).List(ctx, metav1.ListOptions{Limit: shownPods})
	if err != nil {
		fmt.Fprintf(out, "Its pods cannot be listed: %v\n", err)
		return
	}
	for _, pod := range pods.Items {
		fmt.Fprintln(out, describePod(&pod))
	}
}

// refused reports whether a failed request surely had no effect. One whose answer was lost may have had.
func refused(err error) bool {
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return answer.Status().Code < http.StatusInternalServerError
	}
	dial, ok := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || ok && dial.Op == "dial"
}

// IgnoreNotFound returns nil in place of the API's "not found".
func IgnoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
