package certificates

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	ownerAnnotation = group + "/certificate-name"
	// specAnnotation is a digest of the spec that a Secret was issued for.
	specAnnotation = "kubetest.invalid/certificate-spec"
)

// issue keeps a Certificate's Secret in step with its spec, and renews it when it is due.
func (c *controller) issue(ctx context.Context, certificate *object) error {
	spec, err := specOf(certificate)
	if err != nil {
		return c.report(ctx, certificate, status{}, err)
	}
	namespace := certificate.GetNamespace()
	old := c.get(secretKind, namespace, spec.SecretName)
	if old != nil {
		owner := old.GetAnnotations()[ownerAnnotation]
		if owner != certificate.GetName() && c.secretNameOf(namespace, owner) == spec.SecretName {
			return c.report(ctx, certificate, status{}, fmt.Errorf("the Secret %q belongs to the Certificate %q", spec.SecretName, owner))
		}
		if leaf := current(old, spec); leaf != nil {
			return c.report(ctx, certificate, status{
				NotBefore: new(metav1.NewTime(leaf.NotBefore)), NotAfter: new(metav1.NewTime(leaf.NotAfter)),
				RenewalTime: new(metav1.NewTime(leaf.NotAfter.Add(-spec.renewBefore())).Rfc3339Copy()),
			}, nil)
		}
	}
	signer, err := c.authorityNamed(spec.IssuerRef, namespace)
	if err != nil {
		return c.report(ctx, certificate, status{}, err)
	}
	data, err := spec.sign(signer, c.secretData(namespace, spec.SecretName))
	if err != nil {
		return c.report(ctx, certificate, status{}, unusable{err})
	}
	// The Certificate turns Ready in the round that the new Secret starts.
	return c.store(ctx, certificate, spec, old, data)
}

// secretNameOf is empty if there is no such Certificate.
func (c *controller) secretNameOf(namespace, certificateName string) string {
	certificate := c.get(certificateKind, namespace, certificateName)
	if certificate == nil {
		return ""
	}
	secretName, _, _ := unstructured.NestedString(certificate.Object, "spec", "secretName")
	return secretName
}

// current returns the certificate in secret, if it fits spec and is not due for renewal.
func current(secret *object, spec certificateSpec) *x509.Certificate {
	data, _ := field[map[string][]byte](secret, "data")
	pair, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	if err != nil || secret.GetAnnotations()[specAnnotation] != spec.digest() || time.Until(pair.Leaf.NotAfter) < spec.renewBefore() {
		return nil
	}
	return pair.Leaf
}

func (c *controller) store(ctx context.Context, certificate *object, spec certificateSpec, old *object, data map[string][]byte) error {
	secret := corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: secretKind},
		ObjectMeta: metav1.ObjectMeta{Namespace: certificate.GetNamespace(), Name: spec.SecretName}, Type: corev1.SecretTypeTLS,
	}
	if old != nil {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(old.Object, &secret); err != nil {
			return err
		}
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	maps.Copy(secret.Data, data)
	secret.Labels = labels.Merge(secret.Labels, spec.SecretTemplate.Labels)
	secret.Annotations = labels.Merge(labels.Merge(secret.Annotations, spec.SecretTemplate.Annotations), labels.Set{
		ownerAnnotation: certificate.GetName(), specAnnotation: spec.digest(),
		group + "/issuer-name": spec.IssuerRef.Name, group + "/issuer-kind": cmp.Or(spec.IssuerRef.Kind, issuerKind),
	})
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&secret)
	if err != nil {
		return err
	}
	if o := (&object{Object: content}); old == nil {
		_, err = c.resource(o).Create(ctx, o, metav1.CreateOptions{})
	} else {
		_, err = c.resource(o).Update(ctx, o, metav1.UpdateOptions{})
	}
	if apierrors.IsInvalid(err) {
		return errors.Join(err, c.report(ctx, certificate, status{}, unusable{err}))
	}
	return err
}
