package kubeadm

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	"github.com/kubetest/kubetest/deployers/internal/pki"
)

// sharedFiles holds what all replicas have in common, by path under /etc/kubernetes/pki.
type sharedFiles map[string]string

// newSecrets returns a new cluster's shared files, and its administrator's certificate.
func newSecrets() (files sharedFiles, admin pki.Pair, err error) {
	files = sharedFiles{}
	commonNames := map[string]string{"ca": "kubernetes", "front-proxy-ca": "front-proxy-ca", "etcd/ca": "etcd-ca", "sa": "service-accounts"}
	for stem, name := range commonNames {
		authority, err := pki.NewAuthority(name)
		if err != nil {
			return nil, admin, err
		}
		files[stem+".crt"], files[stem+".key"] = string(authority.Cert), string(authority.Key)
		if stem == "ca" {
			if admin, err = authority.Issue(pki.Identity{User: "kubetest", Groups: []string{"system:masters"}}); err != nil {
				return nil, admin, err
			}
		}
	}
	// For service accounts kubeadm wants the bare public key.
	public, err := publicKey(files["sa.crt"])
	files["sa.pub"] = string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))
	delete(files, "sa.crt")
	return files, admin, err
}

// pin is how a joining machine recognises the cluster.
func (f sharedFiles) pin() (string, error) {
	public, err := publicKey(f["ca.crt"])
	return fmt.Sprintf("sha256:%x", sha256.Sum256(public)), err
}

func publicKey(certificate string) ([]byte, error) {
	block, _ := pem.Decode([]byte(certificate))
	if block == nil {
		return nil, errors.New("a certificate of the cluster is not in PEM")
	}
	parsed, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, err
	}
	return parsed.RawSubjectPublicKeyInfo, nil
}
