package evidence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/internal/rundir"
)

// maxDeletedBytes bounds the deleted objects that are kept: once for the latest, and once for those before a failure.
const maxDeletedBytes = 16 << 20

// deletedObjects keeps the last state of the objects that tests deleted, which a dump would miss.
type deletedObjects struct {
	mu                     sync.Mutex
	held, latest           []object
	heldBytes, latestBytes int
	dropped                int
}

func (d *deletedObjects) add(r kube.Resource, deleted runtime.Object) {
	o, ok := newObject(r, deleted)
	if !ok {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.latest, d.latestBytes = append(d.latest, o), d.latestBytes+len(o.json)
	for d.latestBytes > maxDeletedBytes {
		d.latestBytes -= len(d.latest[0].json)
		d.latest[0], d.latest, d.dropped = object{}, d.latest[1:], d.dropped+1
	}
}

// hold keeps the objects that went last from making room for later ones.
func (d *deletedObjects) hold() {
	d.mu.Lock()
	defer d.mu.Unlock()
	from := len(d.latest)
	for ; from > 0 && d.heldBytes < maxDeletedBytes; from-- {
		size := len(d.latest[from-1].json)
		d.heldBytes, d.latestBytes = d.heldBytes+size, d.latestBytes-size
	}
	d.held, d.latest = append(d.held, d.latest[from:]...), d.latest[:from]
}

func (d *deletedObjects) save(dir string, redactor *rundir.Redactor) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	err := save(dir, slices.Concat(d.held, d.latest), ".deleted.yaml", os.O_APPEND, redactor)
	if d.dropped > 0 {
		note := fmt.Sprintf("%d objects that were deleted during the run: there was no room for more", d.dropped)
		err = errors.Join(err, noteMissing(dir, note))
	}
	return err
}

// watchDeletions follows every namespaced resource from a resource version on, and custom ones as they are defined.
func (w *Watcher) watchDeletions(ctx context.Context, version string) {
	var following sync.Map
	follow := func(r kube.Resource, version string) {
		name := nameOf(r)
		if _, known := following.LoadOrStore(name, true); known || name == "pods" || name == "events" {
			return
		}
		w.watches.Go(func() {
			defer following.Delete(name)
			sourceIn(w.server, r, w.namespace, func(object runtime.Object, deleted bool) {
				if meta, ok := object.(metav1.Object); ok && deleted && w.scope.holds(meta) {
					w.deleted.add(r, object)
				}
			}).follow(ctx, version)
		})
	}
	resources, _ := w.server.NamespacedResources(ctx) // the dump says what could not be listed
	for _, r := range resources {
		follow(r, version)
	}
	definitions := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	sourceOf(w.server.Dynamic.Resource(definitions), "", func(object runtime.Object, deleted bool) {
		if r, ok := definedResource(object); ok && !deleted {
			follow(r, "")
		}
	}).follow(ctx, version)
}

// saveTerminating adds the objects of the namespaces that are being deleted, which may go between the watch and the dump.
func (w *Watcher) saveTerminating(ctx context.Context) {
	terminating := w.history.terminating()
	if len(terminating) == 0 {
		return
	}
	resources, _ := w.server.NamespacedResources(ctx) // the dump says what could not be listed
	var sources []source
	for _, r := range resources {
		sources = append(sources, sourceIn(w.server, r, w.namespace, func(object runtime.Object, _ bool) {
			if meta, ok := object.(metav1.Object); ok && terminating[meta.GetNamespace()] {
				w.deleted.add(r, object)
			}
		}))
	}
	w.catchUp(ctx, sources...)
}

// definedResource returns the namespaced resource that an established CustomResourceDefinition serves.
func definedResource(object runtime.Object) (r kube.Resource, ok bool) {
	var definition struct {
		Spec struct {
			Group, Scope string
			Names        struct{ Plural, Kind string }
			Versions     []struct {
				Name            string
				Served, Storage bool
			}
		}
		Status struct {
			Conditions []struct{ Type, Status string }
		}
	}
	if text, err := json.Marshal(object); err != nil || json.Unmarshal(text, &definition) != nil {
		return r, false
	}
	spec := definition.Spec
	r.Group, r.Resource, r.Kind = spec.Group, spec.Names.Plural, spec.Names.Kind
	for _, version := range spec.Versions {
		if version.Served && (version.Storage || r.Version == "") { // the stored version needs no conversion
			r.Version = version.Name
		}
	}
	established := slices.Contains(definition.Status.Conditions, struct{ Type, Status string }{"Established", "True"})
	return r, spec.Scope == "Namespaced" && r.Version != "" && established
}
