// Package aws deploys a kubeadm cluster on Amazon EC2.
package aws

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/boskos"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

const name = "aws"

// Definition makes --deployment=aws available.
func Definition() deployers.Definition {
	return deployers.Definition{
		Name: name, Summary: "kubeadm on Amazon EC2 instances", DownTime: 30 * time.Minute,
		Options: slices.Concat([]deployers.Option{
			{
				Key: "region", Check: like(`[a-z]+(-[a-z]+)+-[0-9]+`, "a region such as us-west-2"),
				Help: "the region (default: that of the zones, else the SDK's, else " + defaultRegion + ")",
			},
			{
				Key: "zone", Check: like(`(\s*[a-z]+(-[a-z]+)+-[0-9]+[a-z]\s*(,|$))+`, "zones such as us-west-2a"),
				Help: "zones, comma-separated; the next is tried when one is out of capacity",
			},
			{Key: "node-size", Default: "m6i.large", Help: "the workers' instance type"},
			{Key: "master-size", Default: "m6i.large", Help: "the control plane's instance type"},
			{
				Key: "node-image", Check: like(`ami-[0-9a-f]+`, "an AMI's ID"),
				Help: "the workers' AMI (default: the newest of image-family)",
			},
			{
				Key: "master-image", Check: like(`ami-[0-9a-f]+`, "an AMI's ID"),
				Help: "the control plane's AMI (default: the newest of image-family)",
			},
			{
				Key: "image-family", Default: "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-amd64-server-*",
				Help: "a pattern for the names of images that have cloud-init, and apt or containerd",
			},
			{Key: "image-project", Default: "099720109477", Help: "the account that owns those images; the default is Canonical's"},
			{Key: "ssh-key", Help: "the EC2 key pair that may log in"},
		}, cloud.Options(), kubeadm.Options(), boskos.Options()),
		New: func(host deployers.Host) deployers.Deployer {
			open := func(ctx context.Context, ref deployers.Ref) (kubeadm.Cloud, error) { return connect(ctx, host, ref) }
			return deployer{
				Leaser:   boskos.Leaser{Host: host, DefaultType: "aws-account"},
				Deployer: kubeadm.Deployer{Host: host, Connect: open},
			}
		},
	}
}

func like(pattern, what string) func(string) error {
	return func(value string) error {
		if !regexp.MustCompile("^(" + pattern + ")$").MatchString(value) {
			return errors.New("want " + what)
		}
		return nil
	}
}

type deployer struct {
	boskos.Leaser
	kubeadm.Deployer
}

func (d deployer) Up(ctx context.Context, ref deployers.Ref, want deployers.Spec) (deployers.Cluster, error) {
	cluster, err := d.Deployer.Up(ctx, ref, want)
	cluster.Timeouts = control.Timeouts{
		control.LoadBalancerCreate: 20 * time.Minute,
		control.LoadBalancerLag:    10 * time.Minute, // its name must reach the resolvers, and its targets pass their checks
		control.DiskDetach:         10 * time.Minute,
		control.ReplicaChange:      15 * time.Minute,
	}
	return cluster, err
}

func (d deployer) Down(ctx context.Context, ref deployers.Ref) error {
	a, err := connect(ctx, d.Deployer.Host, ref)
	if err != nil {
		return err
	}
	if err := a.confirmIdentity(ctx); err != nil {
		return err
	}
	return cloud.Teardown(ctx, d.Deployer.Host.Log, a.backoff, a.owned)
}

func (d deployer) ListResources(ctx context.Context, ref deployers.Ref) ([]string, error) {
	a, err := connect(ctx, d.Deployer.Host, ref)
	if err != nil {
		return nil, err
	}
	resources, err := a.everything(ctx)
	return cloud.Lines(resources), err
}

func (d deployer) Find(ctx context.Context, options deployers.Options) ([]deployers.Ref, error) {
	a, err := connect(ctx, d.Deployer.Host, deployers.Ref{Options: options})
	if err != nil {
		return nil, err
	}
	resources, err := a.everything(ctx)
	pinned := deployers.Options{}
	maps.Copy(pinned, options)
	pinned["region"] = a.region
	return cloud.Clusters(resources, name, pinned), err
}
