package evidence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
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

func (d *deletedObjects) add(r resource, raw json.RawMessage) {
	o, ok := newObject(r, raw)
	if !ok {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.latest, d.latestBytes = append(d.latest, o), d.latestBytes+len(o.raw)
	for d.latestBytes > maxDeletedBytes {
		d.latestBytes -= len(d.latest[0].raw)
		d.latest[0], d.latest, d.dropped = object{}, d.latest[1:], d.dropped+1
	}
}

// hold keeps the objects that went last from making room for later ones.
func (d *deletedObjects) hold() {
	d.mu.Lock()
	defer d.mu.Unlock()
	from := len(d.latest)
	for ; from > 0 && d.heldBytes < maxDeletedBytes; from-- {
		size := len(d.latest[from-1].raw)
		d.heldBytes, d.latestBytes = d.heldBytes+size, d.latestBytes-size
	}
	d.held, d.latest = append(d.held, d.latest[from:]...), d.latest[:from]
}

func (d *deletedObjects) save(dir string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	err := save(dir, slices.Concat(d.held, d.latest), ".deleted.yaml", os.O_APPEND)
	if d.dropped > 0 {
		err = errors.Join(err, noteMissing(dir, fmt.Sprintf("%d objects that were deleted during the run: there was no room for more", d.dropped)))
	}
	return err
}

// watchDeletions follows every namespaced resource from a resource version on, and custom ones as they are defined.
func (w *Watcher) watchDeletions(ctx context.Context, version string) {
	var following sync.Map
	follow := func(r resource, version string) {
		if _, known := following.LoadOrStore(r.String(), true); known || r.isCore("pods") || r.isCore("events") {
			return
		}
		w.watches.Go(func() {
			defer following.Delete(r.String())
			w.api.watch(ctx, r, version, func(c change) {
				if c.Type == "DELETED" {
					w.deleted.add(r, c.Object)
				}
			})
		})
	}
	resources, _ := w.api.namespacedResources(ctx) // the dump says what could not be listed
	for _, r := range resources {
		follow(r, version)
	}
	definitions := resource{group: "apiextensions.k8s.io", version: "v1", name: "customresourcedefinitions"}
	w.api.watch(ctx, definitions, version, func(c change) {
		if r, ok := definedResource(c.Object); ok && c.Type != "DELETED" {
			follow(r, "")
		}
	})
}

// definedResource returns the namespaced resource that an established CustomResourceDefinition serves.
func definedResource(raw json.RawMessage) (resource, bool) {
	var definition struct {
		Spec struct {
			Group, Scope string
			Names        struct{ Plural, Kind string }
			Versions     []struct {
				Name            string
				Served, Storage bool
			}
		}
		Status struct{ Conditions []condition }
	}
	if json.Unmarshal(raw, &definition) != nil {
		return resource{}, false
	}
	spec := definition.Spec
	r := resource{group: spec.Group, name: spec.Names.Plural, kind: spec.Names.Kind}
	for _, version := range spec.Versions {
		if version.Served && (version.Storage || r.version == "") { // the stored version needs no conversion
			r.version = version.Name
		}
	}
	return r, spec.Scope == "Namespaced" && r.version != "" && findCondition(definition.Status.Conditions, "Established").Status == "True"
}
