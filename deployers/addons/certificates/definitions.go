package certificates

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"

	"github.com/kubetest/kubetest/internal/kube"
)

const (
	group = "cert-manager.io"
	// clusterNamespace is where a ClusterIssuer's Secret is.
	clusterNamespace = "cert-manager"

	certificateKind   = "Certificate"
	issuerKind        = "Issuer"
	clusterIssuerKind = "ClusterIssuer"
	secretKind        = "Secret"
	crdKind           = "CustomResourceDefinition"
	apiServiceKind    = "APIService"
	mutatingKind      = "MutatingWebhookConfiguration"
	validatingKind    = "ValidatingWebhookConfiguration"
)

func resourceOf(kind string) schema.GroupVersionResource {
	resource := schema.GroupVersionResource{Version: "v1", Resource: strings.ToLower(kind) + "s"}
	switch kind {
	case certificateKind, issuerKind, clusterIssuerKind:
		resource.Group = group
	case crdKind:
		resource.Group = "apiextensions.k8s.io"
	case apiServiceKind:
		resource.Group = "apiregistration.k8s.io"
	case mutatingKind, validatingKind:
		resource.Group = "admissionregistration.k8s.io"
	}
	return resource
}

// definition takes a kind, its plural, its scope and its short names. It admits any field,
// so that a manifest applies and its status can say what is not supported.
const definition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: %[2]s.cert-manager.io
  labels: {app.kubernetes.io/managed-by: kubetest}
spec:
  group: cert-manager.io
  names: {kind: %[1]s, plural: %[2]s, shortNames: [%[4]s], categories: [cert-manager]}
  scope: %[3]s
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
    additionalPrinterColumns:
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
`

// define returns when cert-manager's kinds are served.
func define(ctx context.Context, client dynamic.Interface) error {
	kinds := []struct{ kind, scope, short string }{
		{certificateKind, "Namespaced", "cert, certs"}, {issuerKind, "Namespaced", "iss"}, {clusterIssuerKind, "Cluster", "ciss"},
	}
	for _, k := range kinds {
		var crd unstructured.Unstructured
		text := fmt.Appendf(nil, definition, k.kind, resourceOf(k.kind).Resource, k.scope, k.short)
		if err := yaml.Unmarshal(text, &crd.Object); err != nil {
			return err
		}
		if _, err := client.Resource(resourceOf(crdKind)).Create(ctx, &crd, metav1.CreateOptions{}); apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("the cluster has cert-manager's %s already; use that, without --addons=%s", crd.GetName(), name)
		} else if err != nil {
			return err
		}
	}
	namespace := &unstructured.Unstructured{}
	namespace.SetName(clusterNamespace)
	namespace.SetGroupVersionKind(schema.GroupVersionKind{Version: "v1", Kind: "Namespace"})
	_, err := client.Resource(resourceOf("Namespace")).Create(ctx, namespace, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	for _, k := range kinds {
		err := kube.Until(ctx, "the kind "+k.kind, func(ctx context.Context) error {
			_, err := client.Resource(resourceOf(k.kind)).List(ctx, metav1.ListOptions{Limit: 1})
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
