package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
)

// The old values of an adopted object lie in a Secret on the cluster, since they may be secret
// themselves, and since the run that puts them back may be on another machine. These are its keys.
const (
	undoKey     = "undo"     // a merge patch
	managersKey = "managers" // its managedFields
)

// undoOf returns the merge patch that would take p back, or nil if p changes nothing.
func (s *session) undoOf(ctx context.Context, a address, live *object, p patch) ([]byte, error) {
	if string(p.body) == "{}" {
		return nil, nil
	}
	changed, err := s.patch(ctx, a, live, p, metadataPatch{}, metav1.DryRunAll)
	if err != nil {
		return nil, err
	}
	before, after := settable(live), settable(changed)
	// Only our keys of a new map are to go, not those that its owner may add meanwhile.
	for _, path := range [][]string{{"metadata", "labels"}, {"metadata", "annotations"}, {"data"}} {
		_, had, _ := unstructured.NestedFieldNoCopy(before, path...)
		if _, has, _ := unstructured.NestedMap(after, path...); has && !had {
			_ = unstructured.SetNestedMap(before, map[string]any{}, path...)
		}
	}
	from, _ := json.Marshal(after) // both came from JSON
	to, _ := json.Marshal(before)
	undo, err := jsonpatch.CreateMergePatch(from, to)
	if string(undo) == "{}" {
		return nil, nil
	}
	return undo, err
}

// settable returns an object without what the server keeps for itself.
func settable(o *object) map[string]any {
	content := o.DeepCopy().Object
	delete(content, "status")
	for _, field := range []string{"managedFields", "generation", "resourceVersion"} {
		unstructured.RemoveNestedField(content, "metadata", field)
	}
	return content
}

// saveOriginal keeps undo before the object is changed, and returns the name of its Secret. Of two changes, the first has the old values.
func (s *session) saveOriginal(ctx context.Context, a address, live *object, original string, undo []byte) (string, error) {
	if original != "" {
		secret, err := s.readOriginal(ctx, original)
		if err == nil {
			secret.Data[undoKey], err = jsonpatch.MergeMergePatches(undo, secret.Data[undoKey])
		}
		if err == nil {
			_, err = s.server.CoreV1().Secrets(secret.Namespace).Update(ctx, secret, metav1.UpdateOptions{})
		}
		return original, err
	}
	managers, _ := json.Marshal(live.GetManagedFields())
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cmp.Or(a.Namespace, s.server.Namespace), Name: "kubetest-original-" + rand.String(10),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: a.APIVersion, Kind: a.Kind, Name: a.Name, UID: live.GetUID()}},
		},
		Data: map[string][]byte{undoKey: undo, managersKey: managers},
	}
	original = secret.Namespace + "/" + secret.Name
	err := s.noteOriginal(a, original)
	if err == nil {
		_, err = s.server.CoreV1().Secrets(secret.Namespace).Create(ctx, secret, metav1.CreateOptions{})
	}
	return original, err
}

func (s *session) noteOriginal(a address, original string) error {
	return s.store.update(func(known *record) { known.edit(a, func(e *entry) { e.Originals = append(e.Originals, original) }) })
}

func (s *session) readOriginal(ctx context.Context, original string) (*corev1.Secret, error) {
	namespace, name, _ := strings.Cut(original, "/")
	return s.server.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
}

// restore puts an adopted object's old values back.
func (s *session) restore(ctx context.Context, e *entry, live *object, original string) error {
	secret, err := s.readOriginal(ctx, original)
	if err != nil {
		return fmt.Errorf("read its old values: %w", err)
	}
	e.Originals = append(e.Originals, original)
	if err := s.noteOriginal(e.address, original); err != nil {
		return err
	}
	unmark := metadataPatch{Annotations: map[string]*string{holderPrefix + s.ID: nil, originalKey: nil}}
	if _, err = s.patch(ctx, e.address, live, patch{types.MergePatchType, secret.Data[undoKey]}, unmark); err != nil {
		return fmt.Errorf("put its old values back from the Secret %s: %w", original, err)
	}
	return nil
}

// dropOriginals deletes the Secrets that an object no longer refers to. It first gives the object's
// fields back to their managers, whose next server-side apply would otherwise conflict with us.
func (s *session) dropOriginals(ctx context.Context, e entry) error {
	for _, original := range e.Originals {
		secret, err := s.readOriginal(ctx, original)
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) { // we never got to make it
			continue
		} else if err != nil {
			return err
		}
		live, err := s.get(ctx, e.address)
		if live != nil && live.GetAnnotations()[originalKey] == original {
			continue
		}
		var managers metadataPatch
		restored := live != nil && live.GetAnnotations()[originalKey] == ""
		if restored && managedBy(live, fieldManager) && json.Unmarshal(secret.Data[managersKey], &managers.ManagedFields) == nil {
			_, err = s.patch(ctx, e.address, live, noChange(), managers)
		}
		if err == nil {
			err = s.delete(ctx, coreAddress("Secret", secret.Namespace, secret.Name), secret.UID, "")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// retryConflicts repeats a read and a write until nobody has come between them.
func retryConflicts(ctx context.Context, try func() error) error {
	for {
		if err := try(); !apierrors.IsConflict(err) || ctx.Err() != nil {
			return err
		}
	}
}
