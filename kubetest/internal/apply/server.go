package apply

import (
	"cmp"
	"context"
	"errors"
	"path"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/kubetest/kubetest/internal/kube"
)

// address is where the API server keeps an object.
type address struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Resource   string `json:"resource"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

func versionPath(apiVersion string) string {
	if strings.Contains(apiVersion, "/") {
		return "/apis/" + apiVersion
	}
	return "/api/" + apiVersion
}

// path is that of the collection if there is no Name.
func (a address) path() string {
	if a.Namespace == "" {
		return path.Join(versionPath(a.APIVersion), a.Resource, a.Name)
	}
	return path.Join(versionPath(a.APIVersion), "namespaces", a.Namespace, a.Resource, a.Name)
}

func (a address) group() string { return strings.TrimSuffix(path.Dir(a.APIVersion), ".") }

// groupKind is "Pod" or "Deployment.apps".
func (a address) groupKind() string { return strings.TrimSuffix(a.Kind+"."+a.group(), ".") }

// anyVersion is equal for all the addresses of one object.
func (a address) anyVersion() address {
	a.APIVersion = a.group()
	return a
}

func (a address) String() string { return a.Kind + " " + path.Join(a.Namespace, a.Name) }

func podAddress(namespace, name string) address {
	return address{"v1", "Pod", "pods", namespace, name}
}

var errUnknownKind = errors.New("the cluster has no such kind")

// server is the cluster's API server.
type server struct {
	REST      rest.Interface
	namespace string // of objects that name none

	mu        sync.Mutex
	resources map[string][]metav1.APIResource // by apiVersion
}

func connect(kubeconfig string) (*server, error) {
	restConfig, err := kube.Config(kubeconfig)
	if err != nil {
		return nil, err
	}
	client, err := discovery.NewDiscoveryClientForConfig(restConfig)
	if err != nil {
		return nil, err
	}
	config, err := kube.Load(kubeconfig)
	if err != nil {
		return nil, err
	}
	s := &server{REST: client.RESTClient(), namespace: metav1.NamespaceDefault, resources: map[string][]metav1.APIResource{}}
	if current := config.Contexts[config.CurrentContext]; current != nil {
		s.namespace = cmp.Or(current.Namespace, s.namespace)
	}
	return s, nil
}

// locate fills in the resource, and gives the namespace that the kind calls for.
func (s *server) locate(ctx context.Context, a address) (address, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, fresh := range []bool{false, true} {
		if fresh {
			var list metav1.APIResourceList
			if err := decodeResult(s.REST.Get().AbsPath(versionPath(a.APIVersion)).Do(ctx), &list); err != nil && !apierrors.IsNotFound(err) {
				return a, err
			}
			s.resources[a.APIVersion] = list.APIResources
		}
		for _, resource := range s.resources[a.APIVersion] {
			if resource.Kind == a.Kind && !strings.Contains(resource.Name, "/") {
				if a.Resource, a.Namespace = resource.Name, cmp.Or(a.Namespace, s.namespace); !resource.Namespaced {
					a.Namespace = ""
				}
				return a, nil
			}
		}
	}
	return a, errUnknownKind
}

func (s *server) get(ctx context.Context, a address, into any) error {
	return decodeResult(s.REST.Get().AbsPath(a.path()).Do(ctx), into)
}

func decodeResult(result rest.Result, into any) error {
	if err := result.Error(); err != nil {
		return err
	}
	body, _ := result.Raw()
	return json.Unmarshal(body, into)
}

// list takes one selector, such as "labelSelector", or none.
func list[Item any](ctx context.Context, s *server, collection address, selector, value string) ([]Item, error) {
	var found struct {
		Items []Item `json:"items"`
	}
	request := s.REST.Get().AbsPath(collection.path())
	if selector != "" {
		request.Param(selector, value)
	}
	err := decodeResult(request.Do(ctx), &found)
	return found.Items, err
}

// apply is a server-side apply that takes fields over from other managers, and refuses unknown ones.
func (s *server) apply(ctx context.Context, a address, content any) error {
	body, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return s.REST.Patch(types.ApplyPatchType).AbsPath(a.path()).Body(body).
		Param("fieldManager", "kubetest").Param("force", "true").Param("fieldValidation", "Strict").Do(ctx).Error()
}

func (s *server) create(ctx context.Context, collection address, content any, dryRun bool) error {
	body, err := json.Marshal(content)
	if err != nil {
		return err
	}
	request := s.REST.Post().AbsPath(collection.path()).SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body)
	if dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	return request.Do(ctx).Error()
}

// delete succeeds if the object is not there.
func (s *server) delete(ctx context.Context, a address) error {
	err := s.REST.Delete().AbsPath(a.path()).Param("propagationPolicy", string(metav1.DeletePropagationBackground)).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// as converts an object to its Go type.
func as[T any](o *object) (*T, error) {
	typed := new(T)
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, typed)
}
