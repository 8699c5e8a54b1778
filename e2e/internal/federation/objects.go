package federation

import (
	"crypto/rand"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/kubetest/kubetest/e2e/framework"
)

// object is something that a spec spreads. Its name and content are unique to the spec.
type object struct {
	*unstructured.Unstructured
	// content is the path of a field that each copy must share.
	content []string
}

func (o object) String() string { return o.GetKind() + " " + o.GetName() }

func (o object) in(cluster dynamic.Interface) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind()) // right for the kinds below
	return cluster.Resource(resource).Namespace(o.GetNamespace())
}

func newObject(kind schema.GroupVersionKind, typed runtime.Object, content ...string) object {
	fields := framework.Must(runtime.DefaultUnstructuredConverter.ToUnstructured(typed))
	delete(fields, "status")
	o := object{&unstructured.Unstructured{Object: fields}, content}
	o.SetGroupVersionKind(kind)
	o.SetName("federated-" + unique())
	o.SetNamespace(metav1.NamespaceDefault)
	return o
}

func unique() string { return strings.ToLower(rand.Text()[:10]) }

func newNamespace() object {
	o := newObject(corev1.SchemeGroupVersion.WithKind("Namespace"),
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"mark": unique()}}},
		"metadata", "labels", "mark")
	o.SetNamespace("")
	return o
}

func newSecret() object {
	return newObject(corev1.SchemeGroupVersion.WithKind("Secret"),
		&corev1.Secret{Data: map[string][]byte{"mark": []byte(unique())}},
		"data")
}

func newDaemonSet() object {
	pod := framework.IdlePod("daemon-" + unique())
	return newObject(appsv1.SchemeGroupVersion.WithKind("DaemonSet"),
		&appsv1.DaemonSet{Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: framework.Template(pod),
		}},
		"spec", "selector")
}

func newIngress() object {
	backend := &networkingv1.IngressServiceBackend{Name: "backend-" + unique(), Port: networkingv1.ServiceBackendPort{Number: 80}}
	return newObject(networkingv1.SchemeGroupVersion.WithKind("Ingress"),
		&networkingv1.Ingress{Spec: networkingv1.IngressSpec{DefaultBackend: &networkingv1.IngressBackend{Service: backend}}},
		"spec", "defaultBackend")
}
