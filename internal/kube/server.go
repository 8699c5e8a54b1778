package kube

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/restmapper"
	"k8s.io/klog/v2"
)

// Server is one API server, for callers that meet kinds which they do not know beforehand.
type Server struct {
	*kubernetes.Clientset
	Dynamic dynamic.Interface
	// Metadata reads objects without their content, so that not even a Secret's data is sent.
	Metadata metadata.Interface
	// Namespace is that of the kubeconfig's context.
	Namespace string

	mapper *restmapper.DeferredDiscoveryRESTMapper
}

// Connect reads a kubeconfig as Config does. It sends no request.
func Connect(kubeconfig string) (*Server, error) {
	config, current, err := currentContext(kubeconfig)
	if err != nil {
		return nil, err
	}
	s := &Server{Namespace: cmp.Or(current.Namespace, metav1.NamespaceDefault)}
	if s.Clientset, err = typedClient(config); err != nil {
		return nil, err
	}
	if s.Dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	if s.Metadata, err = metadata.NewForConfig(config); err != nil {
		return nil, err
	}
	s.mapper = restmapper.NewDeferredDiscoveryRESTMapperWithContext(memory.NewMemCacheClientWithContext(s.DiscoveryClient))
	return s, nil
}

// Quiet keeps client-go from printing the errors that it also returns.
func Quiet(ctx context.Context) context.Context { return klog.NewContext(ctx, klog.Logger{}) }

// Mapping says where the server keeps a kind; without a version, in the preferred one. It asks the
// server again before it returns an error for which meta.IsNoMatchError holds.
func (s *Server) Mapping(ctx context.Context, kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	ctx = Quiet(ctx)
	mapping, err := s.mapper.RESTMappingWithContext(ctx, kind.GroupKind(), kind.Version)
	if meta.IsNoMatchError(err) {
		s.mapper.ResetWithContext(ctx)
		return s.mapper.RESTMappingWithContext(ctx, kind.GroupKind(), kind.Version)
	}
	return mapping, err
}

// Resource is a collection of objects, in its preferred version.
type Resource struct {
	schema.GroupVersionResource
	Kind string
}

// NamespacedResources returns what can be listed and watched in a namespace, sorted by name. Events come
// once, in the core group. If some groups do not answer, it returns the others along with the error.
func (s *Server) NamespacedResources(ctx context.Context) ([]Resource, error) {
	lists, err := s.ServerPreferredNamespacedResourcesWithContext(Quiet(ctx))
	var found []Resource
	for _, list := range lists {
		version, malformed := schema.ParseGroupVersion(list.GroupVersion)
		if malformed != nil || version.Group == "events.k8s.io" {
			continue
		}
		for _, r := range list.APIResources {
			if slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "watch") {
				found = append(found, Resource{version.WithResource(r.Name), r.Kind})
			}
		}
	}
	slices.SortFunc(found, func(a, b Resource) int {
		return strings.Compare(a.GroupResource().String(), b.GroupResource().String())
	})
	return found, err
}
