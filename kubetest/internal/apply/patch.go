package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
)

// patch is a change of one object.
type patch struct {
	kind types.PatchType
	body []byte
}

// threeWay changes live as kubectl apply does: it sets what wanted has, and drops what only previous had.
// Server-side apply would refuse manifests that kubectl takes, such as one that names a variable twice.
func threeWay(previous, wanted, live *object) (patch, error) {
	previous = cmp.Or(previous, &object{Object: map[string]any{}})
	var encoded [3][]byte
	for i, o := range []*object{previous, wanted, live} {
		var err error
		if encoded[i], err = json.Marshal(o.Object); err != nil {
			return patch{}, err
		}
	}
	typed, err := scheme.Scheme.New(wanted.GroupVersionKind())
	if err == nil && !repeatsKeys(previous.Object) && !repeatsKeys(wanted.Object) {
		if fields, err := strategicpatch.NewPatchMetaFromStruct(typed); err == nil {
			// This fails for a field that is newer than our types.
			if body, err := strategicpatch.CreateThreeWayMergePatch(encoded[0], encoded[1], encoded[2], fields, true); err == nil {
				return patch{types.StrategicMergePatchType, body}, nil
			}
		}
	}
	body, err := jsonmergepatch.CreateThreeWayJSONMergePatch(encoded[0], encoded[1], encoded[2])
	return patch{types.MergePatchType, body}, err
}

// repeatsKeys finds a list in which two elements have the key that lists are merged by. Such a list must be replaced whole.
func repeatsKeys(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		for _, field := range v {
			if repeatsKeys(field) {
				return true
			}
		}
	case []any:
		seen := map[string]bool{}
		for _, element := range v {
			fields, _ := element.(map[string]any)
			keys := []string{"containerPort", "port", "mountPath", "topologyKey", "ip", "name"}
			if i := slices.IndexFunc(keys, func(key string) bool { return fields[key] != nil }); i >= 0 {
				id := fmt.Sprint(keys[i], fields[keys[i]])
				if seen[id] {
					return true
				}
				seen[id] = true
			}
		}
		return slices.ContainsFunc(v, repeatsKeys)
	}
	return false
}

// metadataPatch is the part of a patch that marks an object, or ties the patch to it. A nil annotation is removed.
type metadataPatch struct {
	UID             types.UID                   `json:"uid,omitempty"`
	ResourceVersion string                      `json:"resourceVersion,omitempty"`
	Annotations     map[string]*string          `json:"annotations,omitempty"`
	ManagedFields   []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
}

func noChange() patch { return patch{types.MergePatchType, []byte("{}")} }

// patch sends p and marks in one request, to live and no other object. On a shared cluster it
// fails with a conflict if live has changed since it was read, as when another run has joined it.
func (s *session) patch(ctx context.Context, a address, live *object, p patch, marks metadataPatch, dryRun ...string) (*object, error) {
	marks.UID = live.GetUID()
	if s.Shared {
		marks.ResourceVersion = live.GetResourceVersion()
	}
	body, err := json.Marshal(map[string]metadataPatch{"metadata": marks})
	if err == nil {
		body, err = jsonpatch.MergeMergePatches(p.body, body)
	}
	if err != nil {
		return nil, err
	}
	patched, err := s.at(a).Patch(ctx, a.Name, p.kind, body, metav1.PatchOptions{
		FieldManager: fieldManager, FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun,
	})
	if apierrors.IsNotFound(err) {
		if now, failure := s.get(ctx, a); failure == nil && now == nil { // as for any change since it was read, the caller looks again
			return nil, apierrors.NewConflict(schema.GroupResource{Resource: a.Resource}, a.Name, err)
		}
	}
	return patched, err
}
