package certificates

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

const caKey = "ca.crt"

// authority signs certificates. A nil one lets each sign itself.
type authority struct {
	pair tls.Certificate
	root []byte // PEM
}

type issuerRef struct {
	Name  string `json:"name"`
	Kind  string `json:"kind"`
	Group string `json:"group"`
}

func (c *controller) checkIssuer(ctx context.Context, issuer *object) error {
	_, problem := c.authorityOf(issuer)
	return c.report(ctx, issuer, status{}, problem)
}

func (c *controller) authorityNamed(ref issuerRef, namespace string) (*authority, error) {
	kind := cmp.Or(ref.Kind, issuerKind)
	if kind == clusterIssuerKind {
		namespace = ""
	}
	if cmp.Or(ref.Group, group) != group || kind != issuerKind && kind != clusterIssuerKind {
		return nil, unusablef("the %s add-on has no issuers of the kind %s in %s", name, kind, cmp.Or(ref.Group, group))
	}
	issuer := c.get(kind, namespace, ref.Name)
	if issuer == nil {
		return nil, fmt.Errorf("the %s %q does not exist", kind, ref.Name)
	}
	signer, err := c.authorityOf(issuer)
	if err != nil {
		return nil, fmt.Errorf("the %s %q is not ready: %s", kind, ref.Name, err.Error()) // no fault of the Certificate's
	}
	return signer, nil
}

func (c *controller) authorityOf(issuer *object) (*authority, error) {
	spec, err := field[struct {
		SelfSigned *struct{} `json:"selfSigned"`
		CA         *struct {
			SecretName string `json:"secretName"`
		} `json:"ca"`
	}](issuer, "spec")
	switch {
	case err != nil:
		return nil, unusable{err}
	case spec.SelfSigned != nil:
		return nil, nil
	case spec.CA == nil:
		return nil, unusablef("the %s add-on has only selfSigned and ca issuers; for others, install cert-manager on kind", name)
	}
	namespace := cmp.Or(issuer.GetNamespace(), clusterNamespace)
	data := c.secretData(namespace, spec.CA.SecretName)
	if data == nil {
		return nil, fmt.Errorf("the Secret %s/%s does not exist", namespace, spec.CA.SecretName)
	}
	pair, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, fmt.Errorf("the Secret %s/%s: %w", namespace, spec.CA.SecretName, err)
	}
	if !pair.Leaf.IsCA {
		return nil, fmt.Errorf("the certificate in the Secret %s/%s is not a CA", namespace, spec.CA.SecretName)
	}
	signer := &authority{pair, data[caKey]}
	if len(signer.root) == 0 {
		signer.root = certificatePEM(pair.Certificate[len(pair.Certificate)-1])
	}
	return signer, nil
}

// secretData is nil if there is no such Secret.
func (c *controller) secretData(namespace, name string) map[string][]byte {
	secret := c.get(secretKind, namespace, name)
	if secret == nil {
		return nil
	}
	data, _ := field[map[string][]byte](secret, "data")
	return data
}
