package evidence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"
)

const (
	objectsDir  = "objects"
	missingFile = "missing-objects.txt"
	dumpTime    = time.Minute
	// maxKindBytes bounds the file, or files, of one kind of object.
	maxKindBytes = 256 << 20
	// clockSkew is how far the API server's clock may be behind ours.
	clockSkew = time.Minute
)

// Dump saves a cluster's nodes, pods and events in dir, and under objects/NAMESPACE/ every other
// namespaced object that was made since the given time. Of a Secret it saves the name alone. What the
// API server does not give is listed, and is no failure: its logs are wanted most when it is dead.
func Dump(ctx context.Context, kubeconfig, dir string, since time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, dumpTime)
	defer cancel()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	d := dump{dir: dir, since: since.Add(-clockSkew)}
	var err error
	if d.api, err = connect(kubeconfig); err != nil {
		return noteMissing(dir, fmt.Sprint("all objects: ", err))
	}
	var group errgroup.Group
	group.SetLimit(8)
	for _, name := range []string{"nodes", "pods", "events"} {
		group.Go(func() error { return d.whole(ctx, core(name, "")) })
	}
	resources, err := d.api.namespacedResources(ctx)
	d.miss("the list of resources", err)
	for _, r := range resources {
		if !r.isCore("pods") && !r.isCore("events") {
			group.Go(func() error { return d.byNamespace(ctx, r) })
		}
	}
	err = group.Wait()
	slices.Sort(d.missing)
	return errors.Join(err, noteMissing(dir, d.missing...))
}

type dump struct {
	api   api
	dir   string
	since time.Time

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

var errTooMany = fmt.Errorf("cut off at %d MiB", maxKindBytes>>20)

func (d *dump) whole(ctx context.Context, r resource) error {
	body, err := d.api.open(ctx, r.path(), nil, "application/yaml")
	if d.miss(r.String(), err); err != nil {
		return nil
	}
	defer body.Close()
	file, err := os.Create(filepath.Join(d.dir, r.name+".yaml"))
	if err != nil {
		return err
	}
	n, err := io.Copy(file, io.LimitReader(body, maxKindBytes))
	if n == maxKindBytes {
		err = errTooMany
	}
	d.miss(r.String(), err)
	return file.Close()
}

func (d *dump) byNamespace(ctx context.Context, r resource) error {
	var objects []object
	size := 0
	d.miss(r.String(), d.api.list(ctx, r, func(raw json.RawMessage) {
		if o, ok := newObject(r, raw); ok && !o.CreationTimestamp.Before(d.since) {
			if size += len(o.raw); size <= maxKindBytes {
				objects = append(objects, o)
			}
		}
	}))
	if size > maxKindBytes {
		d.miss(r.String(), errTooMany)
	}
	return save(d.dir, objects, ".yaml", os.O_TRUNC)
}

// object is an object that is fit to be saved.
type object struct {
	metadata
	resource resource
	raw      json.RawMessage
}

// newObject refuses the objects that Kubernetes puts into every namespace.
func newObject(r resource, raw json.RawMessage) (object, bool) {
	var head struct{ Metadata metadata }
	if json.Unmarshal(raw, &head) != nil {
		return object{}, false
	}
	m := head.Metadata
	if r.isCore("secrets") { // even its annotations may hold its data
		raw = fmt.Appendf(nil, `{"metadata":{"name":%q,"namespace":%q}}`, m.Name, m.Namespace)
	}
	automatic := r.isCore("configmaps") && m.Name == "kube-root-ca.crt" || r.isCore("serviceaccounts") && m.Name == "default"
	return object{m, r, raw}, !automatic && filepath.IsLocal(m.Namespace) && filepath.IsLocal(r.String())
}

func (o object) yaml() ([]byte, error) {
	var fields, meta map[string]json.RawMessage
	if err := errors.Join(json.Unmarshal(o.raw, &fields), json.Unmarshal(fields["metadata"], &meta)); err != nil {
		return nil, err
	}
	delete(meta, "managedFields")
	// The items of a list do not say what they are. None of these values can fail to encode.
	fields["apiVersion"], _ = json.Marshal(o.resource.apiVersion())
	fields["kind"], _ = json.Marshal(o.resource.kind)
	fields["metadata"], _ = json.Marshal(meta)
	return yaml.Marshal(fields)
}

// save writes objects to objects/NAMESPACE/RESOURCE with a suffix, as YAML documents.
func save(dir string, objects []object, suffix string, mode int) error {
	files := map[string][]byte{}
	for _, o := range objects {
		text, err := o.yaml()
		if err != nil {
			return fmt.Errorf("save %s %s: %w", o.resource, o.qualifiedName(), err)
		}
		name := filepath.Join(dir, objectsDir, o.Namespace, o.resource.String()+suffix)
		files[name] = append(append(files[name], "---\n"...), text...)
	}
	for name, text := range files {
		if err := writeFile(name, text, mode); err != nil {
			return err
		}
	}
	return nil
}

func noteMissing(dir string, lines ...string) error {
	if len(lines) == 0 {
		return nil
	}
	return writeFile(filepath.Join(dir, missingFile), []byte(strings.Join(lines, "\n")+"\n"), os.O_APPEND)
}

func writeFile(name string, data []byte, mode int) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|mode, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}
