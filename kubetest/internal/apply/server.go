package apply

import (
	"context"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/kubetest/kubetest/internal/kube"
)

const fieldManager = "kubetest"

type object = unstructured.Unstructured

// address is where the API server keeps an object.
type address struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Resource   string `json:"resource"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

func (a address) gvk() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(a.APIVersion, a.Kind)
}
func (a address) group() string { return a.gvk().Group }

// groupKind is "Pod" or "Deployment.apps".
func (a address) groupKind() string { return a.gvk().GroupKind().String() }

// key is equal for all the versions of one object.
func (a address) key() string { return a.groupKind() + "/" + a.Namespace + "/" + a.Name }

func (a address) String() string { return a.Kind + " " + path.Join(a.Namespace, a.Name) }

// coreAddress is for a kind of the core group whose plural is regular.
func coreAddress(kind, namespace, name string) address {
	return address{"v1", kind, strings.ToLower(kind) + "s", namespace, name}
}

func podAddress(pod *corev1.Pod) address { return coreAddress("Pod", pod.Namespace, pod.Name) }

func (s *session) at(a address) dynamic.ResourceInterface {
	return s.server.Dynamic.Resource(a.gvk().GroupVersion().WithResource(a.Resource)).Namespace(a.Namespace)
}

// get returns nil for an object that is not there.
func (s *session) get(ctx context.Context, a address) (*object, error) {
	live, err := s.at(a).Get(ctx, a.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

func (s *session) create(ctx context.Context, a address, content *object, dryRun ...string) (*object, error) {
	return s.at(a).Create(ctx, content, metav1.CreateOptions{
		FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun,
	})
}

// delete deletes the object of that UID, and with a version only while it has that. One that is gone is no error.
func (s *session) delete(ctx context.Context, a address, uid types.UID, version string) error {
	only := metav1.NewUIDPreconditions(string(uid))
	if version != "" {
		only.ResourceVersion = &version
	}
	options := metav1.DeleteOptions{Preconditions: only, PropagationPolicy: new(metav1.DeletePropagationBackground)}
	err := s.at(a).Delete(ctx, a.Name, options)
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) && version == "" {
		return nil
	}
	return err
}

// awaitGone returns when the object is gone, or another has taken its name.
func (s *session) awaitGone(ctx context.Context, a address, uid types.UID) error {
	return kube.Until(ctx, a.String()+" to go", func(ctx context.Context) error {
		live, err := s.get(ctx, a)
		if live != nil && live.GetUID() == uid {
			return stillThere(live.GetFinalizers())
		}
		return err
	})
}

// stillThere holds the finalizers of an object that is being deleted.
type stillThere []string

func (finalizers stillThere) Error() string {
	if len(finalizers) == 0 {
		return "it is still there"
	}
	return "it is held by the finalizer " + strings.Join(finalizers, " and ")
}

// as converts an object to its Go type.
func as[T any](o *object) (*T, error) {
	typed := new(T)
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, typed)
}

// text returns the string at a path such as spec.group, or "".
func text(o *object, path string) string {
	value, _, _ := unstructured.NestedString(o.Object, strings.Split(path, ".")...)
	return value
}

func newObject(a address) *object {
	o := &object{}
	o.SetGroupVersionKind(a.gvk())
	o.SetNamespace(a.Namespace)
	o.SetName(a.Name)
	return o
}
