package certificates

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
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
	specAnnotation  = "kubetest.invalid/certificate-spec"
	defaultDuration = 90 * 24 * time.Hour
)

// certificateSpec holds the fields that are supported.
type certificateSpec struct {
	SecretName     string `json:"secretName"`
	SecretTemplate struct {
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	} `json:"secretTemplate"`
	IssuerRef  issuerRef `json:"issuerRef"`
	CommonName string    `json:"commonName"`
	Subject    struct {
		Organizations       []string `json:"organizations"`
		OrganizationalUnits []string `json:"organizationalUnits"`
		Countries           []string `json:"countries"`
		Provinces           []string `json:"provinces"`
		Localities          []string `json:"localities"`
		StreetAddresses     []string `json:"streetAddresses"`
		PostalCodes         []string `json:"postalCodes"`
		SerialNumber        string   `json:"serialNumber"`
	} `json:"subject"`
	DNSNames              []string        `json:"dnsNames"`
	IPAddresses           []string        `json:"ipAddresses"`
	URIs                  []string        `json:"uris"`
	EmailAddresses        []string        `json:"emailAddresses"`
	IsCA                  bool            `json:"isCA"`
	Usages                []string        `json:"usages"`
	Duration              metav1.Duration `json:"duration"`
	RenewBefore           metav1.Duration `json:"renewBefore"`
	RenewBeforePercentage int32           `json:"renewBeforePercentage"`
	PrivateKey            keySpec         `json:"privateKey"`
	// These concern CertificateRequests, of which there are none.
	RevisionHistoryLimit  int32 `json:"revisionHistoryLimit"`
	EncodeUsagesInRequest bool  `json:"encodeUsagesInRequest"`
}

type keySpec struct {
	Algorithm      string `json:"algorithm"`
	Size           int    `json:"size"`
	Encoding       string `json:"encoding"`
	RotationPolicy string `json:"rotationPolicy"`
}

// specOf refuses a field that would otherwise be ignored.
func specOf(certificate *object) (spec certificateSpec, err error) {
	content, _ := certificate.Object["spec"].(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(content, &spec, true); err != nil {
		return spec, unusablef("the %s add-on cannot use this spec: %w", name, err)
	}
	spec.Duration.Duration = cmp.Or(spec.Duration.Duration, defaultDuration)
	switch {
	case spec.SecretName == "" || spec.IssuerRef.Name == "":
		return spec, unusablef("it needs a secretName and an issuerRef.name")
	case spec.CommonName == "" && len(spec.DNSNames)+len(spec.IPAddresses)+len(spec.URIs)+len(spec.EmailAddresses) == 0:
		return spec, unusablef("it needs a commonName, dnsNames, ipAddresses, uris or emailAddresses")
	case spec.Duration.Duration < time.Hour || spec.renewBefore() <= 0 || spec.renewBefore() >= spec.Duration.Duration:
		return spec, unusablef("its duration must be at least an hour, and longer than renewBefore")
	}
	return spec, nil
}

func (s certificateSpec) renewBefore() time.Duration {
	return cmp.Or(s.RenewBefore.Duration, s.Duration.Duration/100*time.Duration(s.RenewBeforePercentage), s.Duration.Duration/3)
}

func (s certificateSpec) digest() string {
	data, _ := json.Marshal(s)
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}

// issue keeps a Certificate's Secret in step with its spec, and renews it when it is due.
func (c *controller) issue(ctx context.Context, certificate *object) error {
	spec, err := specOf(certificate)
	if err != nil {
		return c.report(ctx, certificate, status{}, err)
	}
	namespace := certificate.GetNamespace()
	old := c.get(secretKind, namespace, spec.SecretName)
	if old != nil {
		if owner := old.GetAnnotations()[ownerAnnotation]; owner != certificate.GetName() && c.secretNameOf(namespace, owner) == spec.SecretName {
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
