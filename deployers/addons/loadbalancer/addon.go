// Package loadbalancer gives Services of type LoadBalancer an address on this
// machine. It is a cloud provider for Kubernetes' own Service controller, with a
// TCP proxy that, like a cloud's, begins to serve some time after it has an address.
package loadbalancer

import (
	"context"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	name          = "loadbalancer"
	lagOption     = name + ".lag"
	ingressOption = name + ".ingress"
	faultOption   = name + ".fault"
	routeOption   = name + ".route"

	neverServes = "never-serves"
	routeDirect = "direct"
	routeExec   = "exec"
)

// settings is what the daemon is told.
type settings struct {
	Route       string
	Lag         time.Duration
	Hostname    bool // publish "localhost" in place of an IP address
	NeverServes bool
	Hollow      bool // the nodes are hollow, so responders answer for the pods that are simulated
}

func daemonOf(ref deployers.Ref) daemon.Daemon { return daemon.Daemon{Ref: ref, Role: name} }

// Addon returns the add-on "loadbalancer".
func Addon() deployers.Addon {
	return deployers.Addon{
		Name:        name,
		Summary:     "addresses on this machine for Services of type LoadBalancer",
		Feature:     control.LoadBalancer,
		Deployments: []string{"local", "kubemark", "kind"},
		Options: []deployers.Option{
			{Key: lagOption, Default: "1s", Check: deployers.IsDuration, Help: "how long a new port refuses traffic after it is published"},
			{
				Key: ingressOption, Default: "ip", Check: deployers.OneOf("ip", "hostname"),
				Help: "what a Service's status gets: ip, or hostname as on AWS",
			},
			{
				Key: routeOption, Default: "auto", Check: deployers.OneOf("auto", routeDirect, routeExec),
				Help: "how to reach kind's nodes: direct, exec (through the container engine) or auto",
			},
			{
				Key: faultOption, Check: deployers.OneOf(neverServes),
				Help: "break the add-on, to prove that a suite can fail: " + neverServes,
			},
		},
		Roles: []proc.Role{daemon.Role(name, serve)},
		New:   func(host deployers.Host) deployers.Installer { return installer{host} },
	}
}

type installer struct{ host deployers.Host }

func (i installer) Install(ctx context.Context, ref deployers.Ref, _ deployers.Spec, cluster deployers.Cluster) (deployers.Cluster, error) {
	containers, _ := control.Info{Features: cluster.Features}.Feature(control.Containers)
	config := settings{
		Route:       ref.Options[routeOption],
		Lag:         ref.Options.Duration(lagOption),
		Hostname:    ref.Options[ingressOption] == "hostname",
		NeverServes: ref.Options[faultOption] == neverServes,
		Hollow:      ref.Deployment != "kind",
	}
	if err := daemon.Start(ctx, i.host, daemonOf(ref), config); err != nil {
		return deployers.Cluster{}, err
	}
	// The allowance does not follow the lag option: too long a lag must fail.
	simulated, allowance := "a TCP proxy on this machine stands in for a cloud's balancer", 20*time.Second
	if containers.Simulated != "" {
		simulated, allowance = simulated+", and answers for each simulated pod", 10*time.Second
	}
	return deployers.Cluster{
		Features: []control.Feature{{Name: control.LoadBalancer, Simulated: simulated}},
		Timeouts: control.Timeouts{
			control.LoadBalancerCreate:  30 * time.Second,
			control.LoadBalancerLag:     allowance,
			control.LoadBalancerCleanup: 30 * time.Second,
		},
	}, nil
}

// Remove has nothing to do: every balancer ends with the daemon.
func (installer) Remove(context.Context, deployers.Ref) error { return nil }

func (installer) CollectLogs(ctx context.Context, ref deployers.Ref, dir string) error {
	return daemonOf(ref).CollectLogs(ctx, dir)
}

func (installer) Watch(ctx context.Context, ref deployers.Ref) error { return daemonOf(ref).Watch(ctx) }
