package gke

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"google.golang.org/api/container/v1"
	"google.golang.org/api/googleapi"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/google"
)

// engine is one cluster's connection to GKE.
type engine struct {
	*google.Project
	api *container.ProjectsLocationsService
}

func (d deployer) connect(ctx context.Context, ref deployers.Ref) (engine, error) {
	project, err := google.Connect(ctx, d.host, ref)
	if err != nil {
		return engine{}, err
	}
	return engineOf(ctx, project)
}

func engineOf(ctx context.Context, project *google.Project) (engine, error) {
	service, err := container.NewService(ctx, project.ClientOptions("/")...)
	if err != nil {
		return engine{}, err
	}
	return engine{project, service.Projects.Locations}, nil
}

func (e engine) parent(location string) string { return "projects/" + e.ID + "/locations/" + location }

func (e engine) path(location string) string { return e.parent(location) + "/clusters/" + e.Prefix() }

// clusters lists the whole project. A list that lacks a zone of our region could hide our cluster, so it is an error.
func (e engine) clusters(ctx context.Context) ([]*container.Cluster, error) {
	var list *container.ListClustersResponse
	err := e.Backoff.Retry(ctx, google.Transient, func(ctx context.Context) (err error) {
		if list, err = e.api.Clusters.List(e.parent("-")).Context(ctx).Do(); err != nil {
			return err
		}
		return e.CheckComplete(list.MissingZones)
	})
	if err != nil {
		return nil, fmt.Errorf("list the clusters of %s: %w", e.ID, err)
	}
	return list.Clusters, nil
}

func (e engine) ours(ctx context.Context) ([]*container.Cluster, error) {
	clusters, err := e.clusters(ctx)
	return slices.DeleteFunc(clusters, func(c *container.Cluster) bool { return !cloud.Mark(c.ResourceLabels).Owns(e.Ref) }), err
}

func (e engine) theCluster(ctx context.Context) (*container.Cluster, error) {
	clusters, err := e.ours(ctx)
	if err == nil && len(clusters) != 1 {
		err = fmt.Errorf("GKE has %d clusters called %s", len(clusters), e.Prefix())
	}
	if err != nil {
		return nil, err
	}
	return clusters[0], nil
}

func (e engine) describe(clusters []*container.Cluster) []cloud.Resource {
	var resources []cloud.Resource
	for _, c := range clusters {
		resources = append(resources, cloud.Resource{
			Kind: "cluster", Name: c.Location + "/" + c.Name, Mark: c.ResourceLabels, Stage: cloud.MachineStage,
			Delete: func(ctx context.Context) error { return e.delete(ctx, c.Location) },
		})
	}
	return resources
}

func (e engine) delete(ctx context.Context, location string) error {
	if err := change(ctx, e, location, e.api.Clusters.Delete(e.path(location))); !google.IsNotFound(err) {
		return err
	}
	return nil
}

// change starts an operation, as soon as no other runs on the cluster, and waits for its end.
func change[C google.Call[C, *container.Operation]](ctx context.Context, e engine, location string, call C) error {
	var started *container.Operation
	announce := sync.OnceFunc(func() { e.Log.Info("waiting for another operation on the cluster to end") })
	err := e.Backoff.Poll(ctx, func() (_ bool, err error) {
		if started, err = google.Start(ctx, e.Project, call); isOccupied(err) {
			announce()
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return err
	}
	return e.await(ctx, location, started.Name)
}

func isOccupied(err error) bool {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	return ok && refusal.Code == http.StatusBadRequest &&
		(strings.Contains(refusal.Body, "CLUSTER_ALREADY_HAS_OPERATION") || strings.Contains(refusal.Message, "incompatible operation"))
}

func (e engine) await(ctx context.Context, location, name string) error {
	return e.Backoff.Poll(ctx, func() (bool, error) {
		op, err := google.Get(ctx, e.Project, e.api.Operations.Get(e.parent(location)+"/operations/"+name))
		if err != nil || op.Status != "DONE" {
			return false, err
		}
		if op.Error != nil {
			return true, failure(op.Error.Message, append(op.ClusterConditions, op.NodepoolConditions...))
		}
		return true, nil
	})
}

// failure explains a failed operation or a broken cluster.
func failure(message string, conditions []*container.StatusCondition) error {
	for _, condition := range conditions {
		if !strings.Contains(message, condition.Message) || !strings.Contains(message, condition.Code) {
			message += "; " + condition.Code + ": " + condition.Message
		}
	}
	for _, sign := range []string{"GCE_STOCKOUT", "ZONE_RESOURCE_POOL_EXHAUSTED", "does not have enough resources available"} {
		if strings.Contains(message, sign) {
			return fmt.Errorf("%w: %s", cloud.ErrStockout, message)
		}
	}
	return errors.New(message)
}
