// Package certificates is the add-on that stands in for the part of cert-manager that
// operators need: self-signed and CA issuers, Certificates, and the injection of their CAs.
package certificates

import (
	"context"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	name    = "certificates"
	feature = "Certificates"
)

func daemonOf(ref deployers.Ref) daemon.Daemon { return daemon.Daemon{Ref: ref, Role: name} }

// Addon returns the add-on "certificates".
func Addon() deployers.Addon {
	return deployers.Addon{
		Name:        name,
		Summary:     "a stand-in for cert-manager: self-signed and CA issuers, Certificates and CA injection",
		Feature:     feature,
		Deployments: []string{"local", "kubemark", "kind"},
		Roles:       []proc.Role{daemon.Role(name, serve)},
		New:         func(host deployers.Host) deployers.Installer { return installer{host} },
	}
}

type installer struct{ host deployers.Host }

func (i installer) Install(ctx context.Context, ref deployers.Ref, _ deployers.Spec, _ deployers.Cluster) (deployers.Cluster, error) {
	if err := daemon.Start(ctx, i.host, daemonOf(ref), struct{}{}); err != nil {
		return deployers.Cluster{}, err
	}
	return deployers.Cluster{Features: []control.Feature{{
		Name: feature, Simulated: "kubetest stands in for cert-manager, with self-signed and CA issuers and CA injection only",
	}}}, nil
}

// Remove has nothing to do: all is in the cluster, or ends with it.
func (installer) Remove(context.Context, deployers.Ref) error { return nil }

func (installer) CollectLogs(ctx context.Context, ref deployers.Ref, dir string) error {
	return daemonOf(ref).CollectLogs(ctx, dir)
}

func (installer) Watch(ctx context.Context, ref deployers.Ref) error { return daemonOf(ref).Watch(ctx) }
