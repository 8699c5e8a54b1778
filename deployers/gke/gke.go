// Package gke deploys a cluster on Google Kubernetes Engine.
package gke

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/boskos"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/google"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	name = "gke"
	// noChannel leaves the choice to GKE, whose way to have none is deprecated.
	noChannel = "none"
)

// Definition makes --deployment=gke available.
func Definition() deployers.Definition {
	return deployers.Definition{
		Name: name, Summary: "a Google Kubernetes Engine cluster", DownTime: 40 * time.Minute,
		Roles: []proc.Role{{Name: tokenRole, Main: printCredential}},
		Options: append(google.Options(),
			deployers.Option{
				Key: "release-channel", Check: deployers.OneOf("rapid", "regular", "stable", "extended", noChannel),
				Help: "the release channel (default: GKE's)",
			},
			deployers.Option{
				Key:  "cluster-version",
				Help: "a GKE version, such as 1.34 or latest (default: that of --extract, else GKE's)",
			},
			deployers.Option{Key: "node-image", Help: "the nodes' image type, such as cos or ubuntu (default: GKE's)"},
			deployers.Option{
				Key: "pod-range", Check: google.IsName,
				Help: "the subnetwork's secondary range for pods; a shared VPC needs it",
			},
			deployers.Option{Key: "service-range", Check: google.IsName, Help: "the subnetwork's secondary range for Services"},
		),
		New: func(host deployers.Host) deployers.Deployer {
			return deployer{host: host, Leaser: boskos.Leaser{Host: host, DefaultType: "gke-project"},
				Abilities: google.Abilities{Host: host}}
		},
	}
}

type deployer struct {
	host deployers.Host
	boskos.Leaser
	google.Abilities
}

func (d deployer) Preflight(ctx context.Context, ref deployers.Ref, want deployers.Spec) []deployers.Check {
	project, place, checks := google.Preflight(ctx, d.Leaser, ref)
	if ref.Options["network-project"] != "" && ref.Options["pod-range"] == "" {
		checks = append(checks, cloud.Finding("pod-range", "", errors.New("GKE cannot add ranges to a shared VPC"),
			"name a secondary range with --option pod-range"))
	}
	if ref.Options["release-channel"] == noChannel {
		checks = append(checks, deployers.Check{
			Name: "channel", Detail: "GKE has deprecated clusters without a channel, so it will choose one",
			Remedy: "drop --option release-channel, or name a channel",
		})
	}
	if project == nil {
		return checks
	}
	var version string
	e, err := engineOf(ctx, project)
	if err == nil {
		version, err = e.findVersion(ctx, place.Region, wantedVersion(ref, want))
	}
	checks = append(checks, cloud.Finding("version", version, err,
		"check that the Kubernetes Engine API is enabled, and the options cluster-version and release-channel"))
	return append(checks, project.CheckDemand(ctx, place, google.Demand{
		Machines: map[string]int{"node-size": cloud.Workers(want)}, Account: "default",
		Permissions: append(google.Permissions("container.clusters", "create", "get", "list", "update", "delete"),
			"container.operations.get", "container.nodes.list"),
	})...)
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
	e, err := d.connect(ctx, ref)
	if err != nil {
		return nil, err
	}
	return cloud.Gather(ctx, e.Resources, func(ctx context.Context) ([]cloud.Resource, error) {
		clusters, err := e.clusters(ctx)
		return e.describe(clusters), err
	})
}

// CollectLogs saves GKE's account of the cluster, and the nodes' consoles.
func (d deployer) CollectLogs(ctx context.Context, ref deployers.Ref, dir string) error {
	e, err := d.connect(ctx, ref)
	if err != nil {
		return err
	}
	clusters, problem := e.ours(ctx)
	for _, c := range clusters {
		problem = errors.Join(problem, e.saveDescription(ctx, c.Location, filepath.Join(dir, "cluster.json")))
	}
	machines, err := e.List(ctx)
	return errors.Join(problem, err, kubeadm.SaveConsoles(ctx, dir, machines, e.Console))
}

// saveDescription writes all that GKE says of the cluster, but its credentials.
func (e engine) saveDescription(ctx context.Context, location, file string) error {
	cluster, err := google.Get(ctx, e.Project, e.api.Clusters.Get(e.path(location)))
	if err != nil {
		return fmt.Errorf("describe the cluster: %w", err)
	}
	cluster.MasterAuth = nil
	data, err := json.MarshalIndent(cluster, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(file, data, 0o644)
}
