package certificates

import (
	"context"
	"encoding/base64"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func injectable() []string { return []string{mutatingKind, validatingKind, crdKind, apiServiceKind} }

// inject writes the CA that an object's annotations ask for into its caBundle fields.
func (c *controller) inject(ctx context.Context, o *object) error {
	bundle := base64.StdEncoding.EncodeToString(c.bundleFor(o.GetAnnotations()))
	current := true
	for _, holder := range bundleHolders(o) {
		current = current && holder["caBundle"] == bundle
	}
	if bundle == "" || current {
		return nil
	}
	o = o.DeepCopy()
	for _, holder := range bundleHolders(o) {
		holder["caBundle"] = bundle
	}
	_, err := c.resource(o).Update(ctx, o, metav1.UpdateOptions{})
	return err
}

func (c *controller) bundleFor(annotations map[string]string) []byte {
	if namespace, certificate, ok := strings.Cut(annotations[group+"/inject-ca-from"], "/"); ok {
		return c.secretData(namespace, c.secretNameOf(namespace, certificate))[caKey]
	}
	if namespace, secretName, ok := strings.Cut(annotations[group+"/inject-ca-from-secret"], "/"); ok {
		secret := c.get(secretKind, namespace, secretName)
		if secret != nil && secret.GetAnnotations()[group+"/allow-direct-injection"] == "true" {
			return c.secretData(namespace, secretName)[caKey]
		}
	}
	if annotations[group+"/inject-apiserver-ca"] == "true" {
		return c.apiServerCA
	}
	return nil
}

// bundleHolders returns the parts of o, not copies, that have a caBundle field.
func bundleHolders(o *object) (holders []map[string]any) {
	add := func(parent any, path ...string) {
		fields, _ := parent.(map[string]any)
		value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
		if holder, ok := value.(map[string]any); ok {
			holders = append(holders, holder)
		}
	}
	switch o.GetKind() {
	case crdKind:
		add(o.Object, "spec", "conversion", "webhook", "clientConfig")
	case apiServiceKind:
		add(o.Object, "spec")
	default:
		webhooks, _ := o.Object["webhooks"].([]any)
		for _, webhook := range webhooks {
			add(webhook, "clientConfig")
		}
	}
	return holders
}
