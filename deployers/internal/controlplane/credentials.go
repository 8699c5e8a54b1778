package controlplane

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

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
	return errors.Join(etcdErr, proxyErr, tokenErr, err, p.writeInsiders(),
		p.writeKubeconfig(p.Kubeconfig(), p.endpoint.ready.Addr(), certified(p.admin)))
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

// writeInsiders gives credentials to the clients that make most requests. They
// are administrators, since they connect before any role exists, and have tokens,
// since verifying a certificate for each request costs the API server a tenth of its time.
func (p *Plane) writeInsiders() error {
	var tokens []byte
	for _, insider := range []struct {
		user, kubeconfig string
		endpoint         net.Listener
	}{
		{"system:" + ControllerManager, p.path(ControllerManager + ".kubeconfig"), p.endpoint.controllers},
		{"system:" + Scheduler, p.path(Scheduler + ".kubeconfig"), p.endpoint.early},
		{"kubetest", p.EarlyKubeconfig(), p.endpoint.early},
	} {
		user := &api.AuthInfo{Token: rand.Text()}
		tokens = fmt.Appendf(tokens, "%s,%s,%[2]s,%s\n", user.Token, insider.user, masters)
		if slices.ContainsFunc(p.config.Flags[APIServer], func(flag string) bool { return strings.HasPrefix(flag, "--token-auth-file") }) {
			// The user's file takes the place of ours.
			pair, err := p.ca.Issue(pki.Identity{User: insider.user, Groups: []string{masters}})
			if err != nil {
				return err
			}
			user = certified(pair)
		}
		if err := p.writeKubeconfig(insider.kubeconfig, insider.endpoint.Addr(), user); err != nil {
			return err
		}
	}
	return os.WriteFile(p.path("pki", "tokens.csv"), tokens, 0o600)
}

func certified(pair pki.Pair) *api.AuthInfo {
	return &api.AuthInfo{ClientCertificateData: pair.Cert, ClientKeyData: pair.Key}
}

func (p *Plane) writeKubeconfig(path string, server net.Addr, user *api.AuthInfo) error {
	name := p.config.Name
	data, err := clientcmd.Write(api.Config{
		Clusters:       map[string]*api.Cluster{name: {Server: "https://" + server.String(), CertificateAuthorityData: p.ca.Cert}},
		AuthInfos:      map[string]*api.AuthInfo{name: user},
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	})
	if err != nil {
		return err
	}
	return atomicfile.Write(path, data, 0o600)
}
