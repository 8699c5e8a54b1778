package evidence

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/kubetest/kubetest/internal/kube"
)

const (
	acceptJSON = "application/json"
	// With these, the API server does not even send a Secret's data.
	acceptMetadata     = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
	acceptMetadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
	acceptDiscovery    = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"
)

// api reads an API server as plain JSON.
type api struct {
	http *http.Client
	base string
}

func connect(kubeconfig string) (api, error) {
	config, err := kube.Config(kubeconfig)
	if err != nil {
		return api{}, err
	}
	config.UserAgent = "kubetest-evidence"
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return api{}, err
	}
	client, err := rest.HTTPClientFor(config)
	return api{client, strings.TrimSuffix(base.String(), "/")}, err
}

// refusal is an answer other than 200.
type refusal int

func (r refusal) Error() string { return fmt.Sprintf("%d %s", int(r), http.StatusText(int(r))) }

func (a api) open(ctx context.Context, path string, query url.Values, accept string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.base+path+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", accept)
	response, err := a.http.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(refusal(response.StatusCode), response.Body.Close())
	}
	return response.Body, nil
}

func get[T any](ctx context.Context, a api, path string, query url.Values, accept string) (value T, err error) {
	body, err := a.open(ctx, path, query, accept)
	if err != nil {
		return value, err
	}
	defer body.Close()
	return value, json.NewDecoder(body).Decode(&value)
}

// resource is a kind of object, or those of them that a field selector picks.
type resource struct {
	group, version, name, kind string
	selector                   string
}

func core(name, kind string) resource { return resource{version: "v1", name: name, kind: kind} }

func (r resource) isCore(name string) bool { return r.group == "" && r.name == name }

func (r resource) apiVersion() string { return path.Join(r.group, r.version) }

// String is the name that kubectl takes, such as deployments.apps.
func (r resource) String() string { return strings.TrimSuffix(r.name+"."+r.group, ".") }

func (r resource) path() string {
	if r.group == "" {
		return path.Join("/api", r.version, r.name)
	}
	return path.Join("/apis", r.group, r.version, r.name)
}

// metadata is what every object has.
type metadata struct {
	Name, Namespace, UID, ResourceVersion string
	CreationTimestamp                     time.Time
	DeletionTimestamp                     time.Time
}

func (m metadata) qualifiedName() string { return strings.TrimPrefix(m.Namespace+"/"+m.Name, "/") }

type page struct {
	Metadata struct{ Continue, ResourceVersion string }
	Items    []json.RawMessage
}

// list visits every object of a resource.
func (a api) list(ctx context.Context, r resource, visit func(json.RawMessage)) error {
	query, accept := url.Values{"limit": {"500"}, "fieldSelector": {r.selector}}, acceptJSON
	if r.isCore("secrets") {
		accept = acceptMetadataList
	}
	for {
		objects, err := get[page](ctx, a, r.path(), query, accept)
		if err != nil {
			return err
		}
		for _, object := range objects.Items {
			visit(object)
		}
		if query.Set("continue", objects.Metadata.Continue); objects.Metadata.Continue == "" {
			return nil
		}
	}
}

// change is one event of a watch.
type change struct {
	Type   string
	Object json.RawMessage
}

// watch visits the changes to a resource after a resource version, or without one all its objects
// and then their changes. It outlasts a restart of the API server, and ends with ctx or with the resource.
func (a api) watch(ctx context.Context, r resource, version string, visit func(change)) {
	accept := acceptJSON
	if r.isCore("secrets") {
		accept = acceptMetadata
	}
	backoff := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 10, Cap: 5 * time.Second}
	_ = backoff.DelayFunc().Until(ctx, true, false, func(ctx context.Context) (bool, error) {
		query := url.Values{"watch": {"true"}, "allowWatchBookmarks": {"true"}, "resourceVersion": {version}, "fieldSelector": {r.selector}}
		body, err := a.open(ctx, r.path(), query, accept)
		if errors.Is(err, refusal(http.StatusGone)) {
			version = ""
		}
		if err != nil {
			status, _ := errors.AsType[refusal](err)
			return slices.Contains([]refusal{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}, status), nil
		}
		defer body.Close()
		for decoder := json.NewDecoder(body); ; {
			var c change
			var object struct{ Metadata metadata }
			if decoder.Decode(&c) != nil || json.Unmarshal(c.Object, &object) != nil {
				return false, nil
			}
			if version = object.Metadata.ResourceVersion; c.Type == "ERROR" { // the version is too old, and now empty
				return false, nil
			} else if c.Type != "BOOKMARK" {
				visit(c)
			}
		}
	})
}

// discovery is the answer of /api or /apis, in the aggregated form of Kubernetes 1.30 and later or in the older one.
type discovery struct {
	Items []struct {
		Metadata metadata
		Versions []struct {
			Version   string
			Resources []struct {
				Resource, Scope string
				ResponseKind    struct{ Kind string }
				Verbs           []string
			}
		}
	}
	Groups []struct {
		Name             string
		PreferredVersion struct{ Version string }
	}
}

// namespacedResources returns the resources that can be listed and watched, each in its preferred version.
func (a api) namespacedResources(ctx context.Context) ([]resource, error) {
	found := map[string]resource{}
	add := func(r resource, namespaced bool, verbs []string) {
		if _, known := found[r.String()]; !known && namespaced && slices.Contains(verbs, "list") && slices.Contains(verbs, "watch") && r.group != "events.k8s.io" {
			found[r.String()] = r
		}
	}
	var errs []error
	for _, root := range []string{"/api", "/apis"} {
		groups, err := get[discovery](ctx, a, root, nil, acceptDiscovery)
		if err != nil {
			return nil, err
		}
		for _, group := range groups.Items {
			for _, version := range group.Versions {
				for _, r := range version.Resources {
					add(resource{group: group.Metadata.Name, version: version.Version, name: r.Resource, kind: r.ResponseKind.Kind}, r.Scope == "Namespaced", r.Verbs)
				}
			}
		}
		var unaggregated []resource
		if root == "/api" && groups.Items == nil {
			unaggregated = append(unaggregated, core("", ""))
		}
		for _, group := range groups.Groups {
			unaggregated = append(unaggregated, resource{group: group.Name, version: group.PreferredVersion.Version})
		}
		for _, group := range unaggregated {
			list, err := get[resourceList](ctx, a, group.path(), nil, acceptJSON)
			errs = append(errs, err)
			for _, r := range list.Resources {
				add(resource{group: group.group, version: group.version, name: r.Name, kind: r.Kind}, r.Namespaced, r.Verbs)
			}
		}
	}
	var all []resource
	for _, name := range slices.Sorted(maps.Keys(found)) {
		r := found[name]
		if name == "leases.coordination.k8s.io" {
			r.selector = "metadata.namespace!=kube-node-lease" // every node renews one all the time
		}
		all = append(all, r)
	}
	return all, errors.Join(errs...)
}

type resourceList struct {
	Resources []struct {
		Name, Kind string
		Namespaced bool
		Verbs      []string
	}
}
