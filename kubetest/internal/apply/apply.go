// Package apply puts a project's manifests and charts on a cluster, waits until they work, says why when
// they do not, and takes them away again without harm to anybody else's objects.
package apply

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/kube"
)

// Cluster is where manifests go. Kubeconfig, StateDir and ID are required, except to Read.
type Cluster struct {
	Kubeconfig string
	// StateDir lasts as long as the cluster, and keeps what was applied.
	StateDir string
	// ID marks our objects. Whoever has the same StateDir has the same ID, and nobody else does.
	ID string
	// Shared says that the cluster is not ours, so that others' objects and other runs may be on it.
	Shared bool
	// Addons holds those that the cluster could have, and whether it has each.
	Addons map[string]bool
	// Kubectl builds kustomizations; see NeedsKubectl.
	Kubectl string
	// Dir is where relative paths start.
	Dir string
	// Env is the environment of kubectl and helm; nil is our own.
	Env []string
	// Log's Info is the step's progress, and its Warn a line on the console.
	Log *slog.Logger
	// Output receives what kubectl and helm print.
	Output io.Writer
	// Redact is told each value of a Secret before that is sent.
	Redact func(secret string)
	// Rewrite may change the names of images in objects.
	Rewrite func(context.Context, []*unstructured.Unstructured) error
	// Images names the job's images, for the error about one that is none of them.
	Images []string
}

// Step is one set of objects, which is applied, repeated and removed as a whole.
type Step struct {
	Name string
	// Path is a file, a directory, a kustomization or a URL.
	Path string
	// Namespace is for objects that name none, and is made if it is missing.
	Namespace string
	// NoWait ends the step when its objects have been accepted.
	NoWait bool
	// Adopt allows changes to others' objects on a shared cluster. Removal puts the old values back.
	Adopt   bool
	Timeout time.Duration
}

// Apply applies the step's manifests, and returns when all is ready. If the step has been applied before, what it no
// longer holds is removed, its pods are replaced and its Jobs run again. A fault of the manifests or their pods is a test failure.
func (c Cluster) Apply(ctx context.Context, step Step) error {
	objects, err := c.render(ctx, step.Path)
	if err != nil {
		return err
	}
	s, err := c.connect()
	if err != nil {
		return err
	}
	c.redactSecrets(objects)
	r := s.newRollout(step)
	r.items = newItems(objects, sent)
	return r.applyAll(kube.Quiet(ctx))
}

func (r *rollout) applyAll(ctx context.Context) error {
	r.addContainers(ctx)
	if err := r.refuseConflicts(ctx); err != nil {
		return err
	}
	if err := r.begin(ctx); err != nil {
		return err
	}
	return r.run(ctx)
}

// Digest changes when the objects at path do.
func (c Cluster) Digest(ctx context.Context, path string) (string, error) {
	objects, err := c.render(ctx, path)
	if err != nil {
		return "", err
	}
	return digest(objects), nil
}

// Read returns the objects at path, as they are written. It needs no cluster.
func (c Cluster) Read(ctx context.Context, path string) ([]*unstructured.Unstructured, error) {
	objects, err := c.withDefaults().readManifests(ctx, path)
	if err != nil {
		err = events.Classify(events.ClassOf(err, events.TestFailure), fmt.Errorf("read %s: %w", redacted(path), err))
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return objects, nil
}

func (c Cluster) render(ctx context.Context, path string) ([]*object, error) {
	objects, err := c.Read(ctx, path)
	if err == nil && c.Rewrite != nil {
		err = c.Rewrite(ctx, objects)
	}
	return objects, err
}

func (c Cluster) withDefaults() Cluster {
	c.Log, c.Output = cmp.Or(c.Log, slog.New(slog.DiscardHandler)), cmp.Or(c.Output, io.Discard)
	return c
}

// session is a Cluster with a client.
type session struct {
	Cluster
	server *kube.Server
	store  store
}

func (c Cluster) connect() (*session, error) {
	server, err := kube.Connect(c.Kubeconfig)
	return &session{c.withDefaults(), server, store(c.StateDir)}, events.Classify(events.Infrastructure, err)
}
