// Package dnsautoscaler installs cluster-proportional-autoscaler, which sizes the
// cluster's DNS Deployment by its nodes and cores.
package dnsautoscaler

import (
	"context"
	"fmt"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	name          = "dns-autoscaler"
	imageOption   = name + ".image"
	faultOption   = name + ".fault"
	ignoresConfig = "ignores-config"

	// startTime leaves room for pulling the image.
	startTime = 3 * time.Minute
)

// settings is what the autoscaler is told, as a pod or as a daemon.
type settings struct {
	ConfigMap string
	Target    string // the DNS Deployment's name
}

func daemonOf(ref deployers.Ref) daemon.Daemon { return daemon.Daemon{Ref: ref, Role: name} }

// Addon returns the add-on "dns-autoscaler".
func Addon() deployers.Addon {
	return deployers.Addon{
		Name:        name,
		Summary:     "cluster-proportional-autoscaler, scaling the cluster's DNS",
		Feature:     control.DNSAutoscaler,
		Deployments: []string{"local", "kubemark", "kind"},
		Options: []deployers.Option{
			{
				Key: imageOption, Default: "registry.k8s.io/cpa/cluster-proportional-autoscaler:v1.11.0",
				Help: "the autoscaler's image, where pods are real",
			},
			{
				Key: faultOption, Check: deployers.OneOf(ignoresConfig),
				Help: "break the add-on, to prove that a suite can fail: " + ignoresConfig,
			},
		},
		Roles: []proc.Role{daemon.Role(name, serve)},
		New:   func(host deployers.Host) deployers.Installer { return installer{host} },
	}
}

type installer struct{ host deployers.Host }

func (i installer) Install(ctx context.Context, ref deployers.Ref, _ deployers.Spec, cluster deployers.Cluster) (deployers.Cluster, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTime, fmt.Errorf("%s did not work within %v", name, startTime))
	defer cancel()
	containers, _ := control.Info{Features: cluster.Features}.Feature(control.Containers)
	hollow := containers.Simulated != ""
	if err := i.install(ctx, ref, hollow); err != nil {
		return deployers.Cluster{}, err
	}
	feature, allowance := control.Feature{Name: control.DNSAutoscaler}, 30*time.Second
	if ref.Deployment != "kind" {
		feature.Simulated = "the DNS pods that it scales serve nothing"
	}
	if hollow {
		feature.Simulated = "the autoscaler's own code runs on this machine while its hollow pod is Ready, and the DNS pods serve nothing"
		allowance = 15 * time.Second
	}
	return deployers.Cluster{Features: []control.Feature{feature}, Timeouts: control.Timeouts{control.DNSScale: allowance}}, nil
}

func (i installer) install(ctx context.Context, ref deployers.Ref, hollow bool) error {
	client, err := kube.Client(ref.Kubeconfig())
	if err != nil {
		return err
	}
	config := settings{ConfigMap: objectName}
	if config.Target, err = ensureTarget(ctx, client, ref.Deployment != "kind"); err != nil {
		return err
	}
	if ref.Options[faultOption] == ignoresConfig {
		// The autoscaler is sound, but looks elsewhere: the same fault then serves the real binary.
		config.ConfigMap += "-fault"
		if _, err := client.CoreV1().ConfigMaps(namespace).Create(ctx, decoyConfigMap(), metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("create the ConfigMap to ignore: %w", err)
		}
	}
	if err := createAutoscaler(ctx, client, config, ref.Options[imageOption], hollow); err != nil {
		return err
	}
	if hollow {
		if err := daemon.Start(ctx, i.host, daemonOf(ref), config); err != nil {
			return err
		}
	}
	return awaitFirstRound(ctx, client, config)
}

// Remove has nothing to do: all is in the cluster, or ends with it.
func (installer) Remove(context.Context, deployers.Ref) error { return nil }

// CollectLogs leaves a real pod's log to the deployer, which collects those of all containers.
func (installer) CollectLogs(ctx context.Context, ref deployers.Ref, dir string) error {
	return daemonOf(ref).CollectLogs(ctx, dir)
}

// Watch reports the death of the daemon, which only a hollow cluster has.
func (installer) Watch(ctx context.Context, ref deployers.Ref) error {
	if _, err := os.Stat(daemonOf(ref).Dir()); err != nil {
		<-ctx.Done()
		return nil
	}
	return daemonOf(ref).Watch(ctx)
}
