package controlplane

import (
	"errors"
	"net"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubetest/kubetest/deployers/internal/pki"
	"github.com/kubetest/kubetest/internal/atomicfile"
)

const (
	loopback = "127.0.0.1"
	masters  = "system:masters"
)

// writeCredentials makes three authorities, so that a certificate which the
// cluster signs on request opens neither etcd nor an aggregated API server.
func (p *Plane) writeCredentials() (err error) {
	p.ca, err = p.writeAuthority("ca", map[string]pki.Identity{
		"apiserver": {User: APIServer, Hosts: []string{
			loopback, "localhost", kubernetesServiceIP,
			"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local",
		}},
	})
	if err != nil {
		return err
	}
	_, etcdErr := p.writeAuthority("etcd-ca", map[string]pki.Identity{"etcd": {User: "etcd", Hosts: []string{loopback}}})
	_, proxyErr := p.writeAuthority("front-proxy-ca", map[string]pki.Identity{"front-proxy": {User: "front-proxy-client"}})
	_, tokenErr := p.writeAuthority("service-accounts", nil)
	p.admin, err = p.ca.Issue(pki.Identity{User: "kubernetes-admin", Groups: []string{masters}})
	return errors.Join(etcdErr, proxyErr, tokenErr, err,
		p.writeKubeconfig(p.Kubeconfig(), p.endpoint.ready.Addr(), p.admin),
		p.writeKubeconfig(p.EarlyKubeconfig(), p.endpoint.early.Addr(), p.admin),
		// The controller manager sleeps for a second when it finds the API server not ready.
		p.writeComponentKubeconfig(ControllerManager, p.endpoint.ready.Addr()),
		p.writeComponentKubeconfig(Scheduler, p.endpoint.early.Addr()))
}

func (p *Plane) writeAuthority(name string, leaves map[string]pki.Identity) (*pki.Authority, error) {
	authority, err := pki.NewAuthority(name)
	if err != nil {
		return nil, err
	}
	for stem, id := range leaves {
		pair, err := authority.Issue(id)
		if err == nil {
			err = pair.Write(p.path("pki", stem))
		}
		if err != nil {
			return nil, err
		}
	}
	return authority, authority.Write(p.path("pki", name))
}

// writeComponentKubeconfig makes the component an administrator, since it connects before its role exists.
func (p *Plane) writeComponentKubeconfig(component string, server net.Addr) error {
	pair, err := p.ca.Issue(pki.Identity{User: "system:" + component, Groups: []string{masters}})
	if err != nil {
		return err
	}
	return p.writeKubeconfig(p.path(component+".kubeconfig"), server, pair)
}

func (p *Plane) writeKubeconfig(path string, server net.Addr, user pki.Pair) error {
	name := p.config.Name
	data, err := clientcmd.Write(api.Config{
		Clusters:       map[string]*api.Cluster{name: {Server: "https://" + server.String(), CertificateAuthorityData: p.ca.Cert}},
		AuthInfos:      map[string]*api.AuthInfo{name: {ClientCertificateData: user.Cert, ClientKeyData: user.Key}},
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return err
	}
	return atomicfile.Write(path, data, 0o600)
}
