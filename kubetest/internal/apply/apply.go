// Package apply puts a project's manifests on a cluster, waits until they work, and says why when they do not.
package apply

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
)

// Cluster is where manifests go. Kubeconfig and StateDir are required.
type Cluster struct {
	Kubeconfig string
	// StateDir lasts as long as the cluster, and keeps what was applied and which images are in use.
	StateDir string
	// Kubectl builds kustomizations; see NeedsKubectl.
	Kubectl string
	// Dir is where relative paths start.
	Dir string
	// Env is kubectl's environment; nil is our own.
	Env []string
	// Log's Info is the step's progress, and its Warn a line on the console.
	Log *slog.Logger
	// Output receives what kubectl prints.
	Output io.Writer
}

// Apply applies the file, directory, kustomization or URL at path, and returns when all is ready and its
// webhooks answer. It deletes what an earlier Apply of path created and path no longer holds.
// A fault of the manifests or their pods is a test failure, and is returned as soon as it is certain.
func (c Cluster) Apply(ctx context.Context, path string, timeout time.Duration) error {
	r, err := c.newRollout()
	if err != nil {
		return err
	}
	objects, err := r.readManifests(ctx, path)
	if err != nil {
		return cmp.Or(context.Cause(ctx), events.Classify(events.ClassOf(err, events.TestFailure), fmt.Errorf("read %s: %w", redacted(path), err)))
	}
	for _, object := range objects {
		r.record.usePushedNames(object.Object)
	}
	if r.path, r.items = redacted(path), newItems(objects); !isURL(path) {
		if r.path, err = filepath.Abs(resolve(c.Dir, path)); err != nil {
			return err
		}
	}
	return r.run(ctx, timeout)
}

func (c Cluster) newRollout() (*rollout, error) {
	c.Log, c.Output = cmp.Or(c.Log, slog.New(slog.DiscardHandler)), cmp.Or(c.Output, io.Discard)
	server, err := connect(c.Kubeconfig)
	if err != nil {
		return nil, events.Classify(events.Infrastructure, err)
	}
	record, err := loadRecord(c.StateDir)
	return &rollout{Cluster: c, server: server, record: record, nonce: rand.Text()}, events.Classify(events.Infrastructure, err)
}
