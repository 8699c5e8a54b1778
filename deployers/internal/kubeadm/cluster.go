package kubeadm

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"strings"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/pki"
)

const stateName = "kubeadm"

// state is what a later process needs to add a machine.
type state struct {
	Version    string      `json:"version"`
	ReleaseURL string      `json:"releaseURL"`
	Site       Site        `json:"site"`
	PKI        sharedFiles `json:"pki"`
	// Replacing and Successor name the machines of an upgrade's latest step, for the next try to finish it.
	Replacing string `json:"replacing,omitempty"`
	Successor string `json:"successor,omitempty"`
}

// cluster is one cluster for the length of one call.
type cluster struct {
	state
	ref        deployers.Ref
	host       deployers.Host
	cloud      Cloud
	client     kubernetes.Interface
	components []string
}

// create prepares the cloud and the credentials for a cluster that has no machines yet.
func (d Deployer) create(ctx context.Context, ref deployers.Ref, want deployers.Spec) (*cluster, error) {
	c := &cluster{
		ref: ref, host: d.Host, components: d.components(ref.Options),
		state: state{Version: want.Version, ReleaseURL: strings.TrimRight(want.ReleaseURL, "/")},
	}
	var err error
	if c.cloud, err = d.Connect(ctx, ref); err != nil {
		return nil, err
	}
	var admin pki.Pair
	if c.PKI, admin, err = newSecrets(); err != nil {
		return nil, fmt.Errorf("make the cluster's certificates: %w", err)
	}
	c.hideKeys()
	if c.Site, err = c.cloud.Prepare(ctx); err != nil {
		return nil, err
	}
	if err := cloud.Save(ref, stateName, c.state); err != nil {
		return nil, err
	}
	user := &api.AuthInfo{ClientCertificateData: admin.Cert, ClientKeyData: admin.Key}
	if err := cloud.WriteKubeconfig(ref, c.endpoint(), []byte(c.PKI["ca.crt"]), user); err != nil {
		return nil, err
	}
	c.client, err = cloud.Client(ref, nil)
	return c, err
}

// open returns a cluster that create has made, and its machines.
func (d Deployer) open(ctx context.Context, ref deployers.Ref) (*cluster, []Machine, error) {
	c := &cluster{ref: ref, host: d.Host, components: d.components(ref.Options)}
	var err error
	if c.state, err = cloud.Load[state](ref, stateName); err != nil {
		return nil, nil, err
	}
	c.hideKeys()
	if c.client, err = cloud.Client(ref, nil); err != nil {
		return nil, nil, err
	}
	if c.cloud, err = d.Connect(ctx, ref); err != nil {
		return nil, nil, err
	}
	machines, err := c.cloud.List(ctx)
	return c, machines, err
}

// hideKeys goes line by line, since a console puts a prefix on each.
func (c *cluster) hideKeys() {
	for name, content := range c.PKI {
		for line := range strings.Lines(content) {
			if strings.HasSuffix(name, ".key") && !strings.HasPrefix(line, "-----") {
				c.host.Redact(strings.TrimSpace(line))
			}
		}
	}
}

func (c *cluster) prefix() string { return cloud.Prefix(c.ref) }

func (c *cluster) endpoint() string { return net.JoinHostPort(c.Site.Host, strconv.Itoa(APIPort)) }
