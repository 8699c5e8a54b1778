package certificates

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/url"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/keyutil"
)

// sign returns the data of a Secret for s. The old data may hold a key to keep.
func (s certificateSpec) sign(signer *authority, old map[string][]byte) (map[string][]byte, error) {
	template, err := s.template()
	if err != nil {
		return nil, err
	}
	kept, _ := keyutil.ParsePrivateKeyPEM(old[corev1.TLSPrivateKeyKey])
	key, ok := kept.(crypto.Signer)
	if !ok || s.PrivateKey.RotationPolicy != "Never" {
		if key, err = s.PrivateKey.generate(); err != nil {
			return nil, err
		}
	}
	keyPEM, err := s.PrivateKey.encode(key)
	if err != nil {
		return nil, err
	}
	parent, parentKey := template, crypto.PrivateKey(key)
	if signer != nil {
		parent, parentKey = signer.pair.Leaf, signer.pair.PrivateKey
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		return nil, err
	}
	chain, root := certificatePEM(der), certificatePEM(der)
	if signer != nil {
		root = signer.root
		for _, above := range signer.pair.Certificate {
			if parsed, err := x509.ParseCertificate(above); err == nil && !bytes.Equal(parsed.RawIssuer, parsed.RawSubject) {
				chain = append(chain, certificatePEM(above)...) // an intermediate, which a server must send too
			}
		}
	}
	return map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: keyPEM, caKey: root}, nil
}

func certificatePEM(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func (s certificateSpec) template() (*x509.Certificate, error) {
	now, subject := time.Now(), s.Subject
	t := &x509.Certificate{
		Subject: pkix.Name{
			CommonName: s.CommonName, Organization: subject.Organizations, OrganizationalUnit: subject.OrganizationalUnits,
			Country: subject.Countries, Province: subject.Provinces, Locality: subject.Localities,
			StreetAddress: subject.StreetAddresses, PostalCode: subject.PostalCodes, SerialNumber: subject.SerialNumber,
		},
		DNSNames: s.DNSNames, EmailAddresses: s.EmailAddresses, IsCA: s.IsCA, BasicConstraintsValid: true,
		// Backdated, since the clock of a virtual machine that holds kind's nodes may be behind ours.
		NotBefore: now.Add(-time.Minute), NotAfter: now.Add(s.Duration.Duration),
	}
	for _, text := range s.IPAddresses {
		ip := net.ParseIP(text)
		if ip == nil {
			return nil, fmt.Errorf("%q is not an IP address", text)
		}
		t.IPAddresses = append(t.IPAddresses, ip)
	}
	for _, text := range s.URIs {
		uri, err := url.Parse(text)
		if err != nil {
			return nil, err
		}
		t.URIs = append(t.URIs, uri)
	}
	if len(s.Usages) == 0 {
		t.KeyUsage = x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment
	}
	if s.IsCA {
		t.KeyUsage |= x509.KeyUsageCertSign
	}
	for _, usage := range s.Usages {
		if err := addUsage(t, usage); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func addUsage(t *x509.Certificate, usage string) error {
	basic := map[string]x509.KeyUsage{
		"signing": x509.KeyUsageDigitalSignature, "digital signature": x509.KeyUsageDigitalSignature,
		"content commitment": x509.KeyUsageContentCommitment, "key encipherment": x509.KeyUsageKeyEncipherment,
		"key agreement": x509.KeyUsageKeyAgreement, "data encipherment": x509.KeyUsageDataEncipherment,
		"cert sign": x509.KeyUsageCertSign, "crl sign": x509.KeyUsageCRLSign,
	}
	extended := map[string]x509.ExtKeyUsage{
		"any": x509.ExtKeyUsageAny, "server auth": x509.ExtKeyUsageServerAuth, "client auth": x509.ExtKeyUsageClientAuth,
		"code signing":     x509.ExtKeyUsageCodeSigning,
		"email protection": x509.ExtKeyUsageEmailProtection, "s/mime": x509.ExtKeyUsageEmailProtection,
		"timestamping": x509.ExtKeyUsageTimeStamping, "ocsp signing": x509.ExtKeyUsageOCSPSigning,
	}
	if purpose, ok := extended[usage]; ok {
		t.ExtKeyUsage = append(t.ExtKeyUsage, purpose)
	} else if t.KeyUsage |= basic[usage]; basic[usage] == 0 {
		return fmt.Errorf("the %s add-on does not know the usage %q", name, usage)
	}
	return nil
}

func (k keySpec) generate() (crypto.Signer, error) {
	curves := map[int]elliptic.Curve{0: elliptic.P256(), 256: elliptic.P256(), 384: elliptic.P384(), 521: elliptic.P521()}
	switch algorithm := cmp.Or(k.Algorithm, "RSA"); {
	case algorithm == "RSA" && (k.Size == 0 || k.Size >= 2048 && k.Size <= 8192):
		return rsa.GenerateKey(rand.Reader, cmp.Or(k.Size, 2048))
	case algorithm == "ECDSA" && curves[k.Size] != nil:
		return ecdsa.GenerateKey(curves[k.Size], rand.Reader)
	case algorithm == "Ed25519":
		_, key, err := ed25519.GenerateKey(rand.Reader)
		return key, err
	}
	return nil, fmt.Errorf("privateKey: want RSA of 2048 to 8192 bits, ECDSA of 256, 384 or 521, or Ed25519, not %s of %d",
		k.Algorithm, k.Size)
}

func (k keySpec) encode(key crypto.Signer) ([]byte, error) {
	if _, onlyPKCS8 := key.(ed25519.PrivateKey); !onlyPKCS8 && k.Encoding != "PKCS8" {
		return keyutil.MarshalPrivateKeyToPEM(key)
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: keyutil.PrivateKeyBlockType, Bytes: der}), err
}
