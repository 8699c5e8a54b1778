// Package gce deploys a kubeadm cluster on Google Compute Engine.
package gce

import (
	"context"
	"slices"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/boskos"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/google"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

const name = "gce"

// Definition makes --deployment=gce available.
func Definition() deployers.Definition {
	return deployers.Definition{
		Name: name, Summary: "kubeadm on Google Compute Engine instances", DownTime: 20 * time.Minute,
		Options: slices.Concat(google.Options(), kubeadm.Options(), []deployers.Option{
			{Key: "master-size", Default: "e2-standard-2", Check: google.IsName, Help: "the control plane's machine type"},
			{
				Key: optionAccount, Check: isAccount,
				Help: "the account that the cloud controller and the disk driver act as, or default for the project's " +
					"(default: none, and neither is installed)",
			},
			{
				Key: "node-image", Check: isImage,
				Help: "the workers' image, by its name in image-project (default: the newest of image-family)",
			},
			{Key: "master-image", Check: isImage, Help: "the control plane's image (default: the newest of image-family)"},
			{
				Key: "image-family", Default: "ubuntu-2404-lts-amd64", Check: isImage,
				Help: "a family of images that have systemd, and apt or containerd",
			},
			{Key: "image-project", Default: "ubuntu-os-cloud", Help: "the project that holds the images"},
		}),
		New: func(host deployers.Host) deployers.Deployer {
			return deployer{
				Leaser: boskos.Leaser{Host: host, DefaultType: "gce-project"},
				Deployer: kubeadm.Deployer{Host: host, Connect: func(ctx context.Context, ref deployers.Ref) (kubeadm.Cloud, error) {
					project, err := google.Connect(ctx, host, ref)
					return instances{project}, err
				}, NoCredentials: func(options deployers.Options) bool { return options[optionAccount] == "" }},
				Abilities: google.Abilities{Host: host},
			}
		},
	}
}

type deployer struct {
	boskos.Leaser
	kubeadm.Deployer
	google.Abilities
}

func (d deployer) Up(ctx context.Context, ref deployers.Ref, want deployers.Spec) (deployers.Cluster, error) {
	cluster, err := d.Deployer.Up(ctx, ref, want)
	cluster.Timeouts = google.Timeouts().With(control.Timeouts{control.ReplicaChange: 15 * time.Minute})
	return cluster, err
}

func (d deployer) ListResources(ctx context.Context, ref deployers.Ref) ([]string, error) {
	resources, err := d.resources(ctx, ref)
	return cloud.Lines(resources), err
}

func (d deployer) Find(ctx context.Context, options deployers.Options) ([]deployers.Ref, error) {
	resources, err := d.resources(ctx, deployers.Ref{Options: options})
	return cloud.Clusters(resources, name, options), err
}

func (d deployer) resources(ctx context.Context, ref deployers.Ref) ([]cloud.Resource, error) {
	project, err := google.Connect(ctx, d.Deployer.Host, ref)
	if err != nil {
		return nil, err
	}
	return project.Resources(ctx)
}
