package apply

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The annotations by which runs, also on different machines, know who holds an object. Each is written in
// the same request as the change that it stands for, so it is true even after a kill.
const (
	// holderPrefix and a cluster's ID make a key, whose value is the digest of that holder's manifest.
	holderPrefix = "holder.kubetest.io/"
	// originalKey names the Secret with an adopted object's old values. Without it, a held object was created by kubetest.
	originalKey = "kubetest.io/original"
	// closingKey says that the last holder is taking a release away, so that nobody may join it.
	closingKey = "kubetest.io/closing"
)

// hold is who may change and remove a live object.
type hold struct {
	// ours says that we created, adopted or joined this very object.
	ours bool
	// manifest is the digest of what we last sent.
	manifest string
	// others are the digests of the other runs that hold it.
	others   []string
	original string
}

// createdAlone says that the object is ours to delete.
func (h hold) createdAlone() bool { return h.alone() && h.original == "" }
func (h hold) alone() bool        { return h.ours && len(h.others) == 0 }

// holdOf goes by the UID where the record has one, since a mark can be copied or stripped.
// Without one, as after a kill between a creation and its record, it goes by the marks.
func (s *session) holdOf(e entry, live *object) (h hold) {
	annotations := live.GetAnnotations()
	for key, value := range annotations {
		if id, isHolder := strings.CutPrefix(key, holderPrefix); isHolder && id == s.ID {
			h.manifest = value
		} else if isHolder {
			h.others = append(h.others, value)
		}
	}
	h.original = annotations[originalKey]
	switch {
	case e.UID != "":
		h.ours = e.UID == live.GetUID() && (!e.Adopted || h.original != "")
	case h.manifest != "":
		h.ours = true
	case e.Release != "":
		h.ours = releaseOf(live) == e.Release || len(hookEvents(live)) > 0
	case e.Unmarked:
		h.ours = managedBy(live, fieldManager)
	}
	return h
}

func managedBy(o metav1.Object, manager string) bool {
	return slices.ContainsFunc(o.GetManagedFields(), func(f metav1.ManagedFieldsEntry) bool {
		return f.Manager == manager && f.Subresource == ""
	})
}

func isLeaving(live *object) bool {
	return live.GetDeletionTimestamp() != nil || live.GetAnnotations()[closingKey] != ""
}

// annotate keeps annotations that are no strings, which SetAnnotations would hide from the server's validation.
func annotate(o *object, key, value string) {
	_ = unstructured.SetNestedField(o.Object, value, "metadata", "annotations", key) // the server refuses what is no map
}
