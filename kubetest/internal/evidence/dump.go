package evidence

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kubetest/kubetest/internal/kube"
)

const (
	dumpTime = time.Minute
	// maxKindBytes bounds the file, or files, of one kind of object.
	maxKindBytes = 256 << 20
	// clockSkew is how far the clock of an API server of ours may be behind this machine's.
	clockSkew = time.Minute
)

// Dump saves a cluster's nodes, pods and events in dir, and under objects/NAMESPACE/ every other namespaced object
// that was made for the run. Of a Secret it saves the name alone, and of a shared cluster only what the run touched.
// What the API server does not give is listed, and is no failure: its logs are wanted most when it is dead.
func Dump(ctx context.Context, cluster Cluster, dir string) error {
	ctx, cancel := context.WithTimeout(kube.Quiet(ctx), dumpTime)
	defer cancel()
	server, err := kube.Connect(cluster.Kubeconfig)
	if err != nil {
		return noteMissing(dir, fmt.Sprint("all objects: ", err))
	}
	d := dump{server: server, scope: newScope(cluster, server.Namespace)}
	var group errgroup.Group
	group.SetLimit(8)
	whole := []kube.Resource{coreResource("pods", "Pod"), coreResource("events", "Event")}
	if cluster.Shared == nil {
		whole = append(whole, coreResource("nodes", "Node"))
	}
	for _, r := range whole {
		group.Go(func() error {
			return saveList(filepath.Join(dir, r.Resource+".yaml"), d.list(ctx, r, time.Time{}), cluster.Redactor)
		})
	}
	resources, err := server.NamespacedResources(ctx)
	d.miss("the list of resources", err)
	for _, r := range resources {
		if !slices.Contains(whole, r) {
			group.Go(func() error {
				return save(dir, d.list(ctx, r, cluster.Created.Add(-clockSkew)), ".yaml", os.O_TRUNC, cluster.Redactor)
			})
		}
	}
	err = group.Wait()
	slices.Sort(d.missing)
	return errors.Join(err, noteMissing(dir, slices.Compact(d.missing)...))
}

type dump struct {
	server *kube.Server
	scope  *scope

	mu      sync.Mutex
	missing []string
}

func (d *dump) miss(what string, err error) {
	if err != nil {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.missing = append(d.missing, fmt.Sprintf("%s: %v", what, err))
	}
}

// list returns the objects that were made since a time.
func (d *dump) list(ctx context.Context, r kube.Resource, since time.Time) (objects []object) {
	size := 0
	visit := func(found runtime.Object, _ bool) {
		meta, ok := found.(metav1.Object)
		if !ok || size > maxKindBytes || meta.GetCreationTimestamp().Time.Before(since) || !d.scope.holds(meta) {
			return
		}
		if o, ok := newObject(r, found); ok {
			objects, size = append(objects, o), size+len(o.json)
		}
	}
	for _, namespace := range d.scope.namespaces() {
		_, err := sourceIn(d.server, r, namespace, visit).visitAll(ctx)
		d.miss(nameOf(r), err)
	}
	if size > maxKindBytes {
		d.miss(nameOf(r), fmt.Errorf("cut off at %d MiB", maxKindBytes>>20))
	}
	return objects
}
