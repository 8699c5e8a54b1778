package controlplane

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/csv"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubetest/kubetest/deployers/internal/pki"
	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/internal/kube"
)

const (
	loopback = "127.0.0.1"
	masters  = "system:masters"
	// admins is the administrator's group, which has its rights by a binding of the same name.
	admins = "kubeadm:cluster-admins"
)

// writeCredentials makes three authorities, so that a certificate which the
// cluster signs on request opens neither etcd nor an aggregated API server.
func (p *Plane) writeCredentials() (err error) {
	p.ca, err = p.writeAuthority("ca", map[string]pki.Identity{
		"apiserver": {User: APIServer, Hosts: append(advertisedAddresses(),
			loopback, "localhost", kubernetesServiceIP,
			"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local",
		)},
	})
	if err != nil {
		return err
	}
	_, etcdErr := p.writeAuthority("etcd-ca", map[string]pki.Identity{"etcd": {User: "etcd", Hosts: []string{loopback}}})
	_, proxyErr := p.writeAuthority("front-proxy-ca", map[string]pki.Identity{"front-proxy": {User: "front-proxy-client"}})
	_, tokenErr := p.writeAuthority("service-accounts", nil)
	admin, err := p.ca.Issue(pki.Identity{User: "kubernetes-admin", Groups: p.groups(admins)})
	return errors.Join(etcdErr, proxyErr, tokenErr, err, p.writeTokens(),
		p.writeKubeconfig(p.Kubeconfig(), p.endpoint.ready.Addr(), &api.AuthInfo{
			ClientCertificateData: admin.Cert, ClientKeyData: admin.Key,
		}))
}

// groups returns the groups that an identity has under kubeadm. Under the
// user's own authorizers it is also in the one group that passes them all.
func (p *Plane) groups(kubeadm ...string) []string {
	if p.ownAuthorizers() {
		return append(kubeadm, masters)
	}
	return kubeadm
}

// bindAdmins returns when the administrator has its rights.
func (p *Plane) bindAdmins(ctx context.Context, client kubernetes.Interface) error {
	if mode, _ := p.userFlags(APIServer).value("authorization-mode"); mode == "AlwaysAllow" {
		return nil // such a server need not even have the API of roles
	}
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: admins},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: admins}},
	}
	return kube.Until(ctx, "the administrator's rights", func(ctx context.Context) error {
		if _, err := client.RbacV1().ClusterRoleBindings().Create(ctx, binding, metav1.CreateOptions{}); ignoreExists(err) != nil {
			return err
		}
		return allowed(ctx, client, authorizationv1.SubjectAccessReviewSpec{
			Groups: p.groups(admins), ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "*", Group: "*", Resource: "*"},
		})
	})
}

func allowed(ctx context.Context, client kubernetes.Interface, spec authorizationv1.SubjectAccessReviewSpec) error {
	question := &authorizationv1.SubjectAccessReview{Spec: spec}
	review, err := client.AuthorizationV1().SubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
	if err == nil && !review.Status.Allowed {
		return fmt.Errorf("not allowed yet: %s", review.Status.Reason)
	}
	return err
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

// writeTokens gives the components and the kubelets the names and groups that they have under kubeadm.
// They have tokens, since verifying a certificate for each request costs the API server a tenth of its time.
func (p *Plane) writeTokens() error {
	var file bytes.Buffer
	rows := csv.NewWriter(&file) // whose errors Error reports
	add := func(token, user string, groups []string) {
		row := []string{token, user, ""}
		if len(groups) > 0 {
			row = append(row, strings.Join(groups, ","))
		}
		_ = rows.Write(row)
	}
	for _, client := range []struct {
		token, user string
		groups      []string
		kubeconfig  string
		endpoint    net.Listener
	}{
		{rand.Text(), "system:" + ControllerManager, p.groups(), p.path(ControllerManager + ".kubeconfig"), p.endpoint.ready},
		{rand.Text(), "system:" + Scheduler, p.groups(), p.path(Scheduler + ".kubeconfig"), p.endpoint.ready},
		{p.token, "kubetest", []string{masters}, p.EarlyKubeconfig(), p.endpoint.early},
	} {
		add(client.token, client.user, client.groups)
		if err := p.writeKubeconfig(client.kubeconfig, client.endpoint.Addr(), &api.AuthInfo{Token: client.token}); err != nil {
			return err
		}
	}
	nodes := p.groups("system:nodes")
	for _, node := range p.config.Kubelets {
		add(p.kubeletToken(node), "system:node:"+node, nodes)
	}
	rows.Flush()
	return errors.Join(rows.Error(), os.WriteFile(p.path("pki", "tokens.csv"), file.Bytes(), 0o600))
}

func (p *Plane) kubeletToken(node string) string { return p.token + "." + node }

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
