package hollow

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// packed is a cached pod or node in its wire form, a fraction of the size of
// the decoded one, with the few facts that are needed without unpacking.
type packed struct {
	metav1.ObjectMeta
	node     string // a pod's node, or a node's own name
	podIP    string
	finished bool
	wire     []byte // nil for what is not the fleet's business
}

// pack is the informers' transform.
func (f *Fleet) pack(object any) (_ any, err error) {
	var p packed
	var marshal func() ([]byte, error)
	var meta *metav1.ObjectMeta
	switch o := object.(type) {
	case *corev1.Pod:
		meta, marshal, p.node = &o.ObjectMeta, o.Marshal, o.Spec.NodeName
		p.podIP, p.finished = o.Status.PodIP, finished(o)
	case *corev1.Node:
		meta, marshal, p.node = &o.ObjectMeta, o.Marshal, o.Name
	default:
		return object, nil
	}
	p.ObjectMeta = metav1.ObjectMeta{Name: meta.Name, Namespace: meta.Namespace, UID: meta.UID, ResourceVersion: meta.ResourceVersion}
	if f.couldOwn(p.node) {
		meta.ManagedFields = nil // an update without them leaves the stored ones alone
		p.wire, err = marshal()
	}
	return &p, err
}

// unpack decodes the cached object with this key, if there is one.
func unpack(store cache.Store, key string, into interface{ Unmarshal([]byte) error }) (found bool, err error) {
	object, found, err := store.GetByKey(key)
	if err != nil || !found || object.(*packed).wire == nil {
		return false, err
	}
	if err := into.Unmarshal(object.(*packed).wire); err != nil {
		return false, fmt.Errorf("decode %s: %w", key, err)
	}
	return true, nil
}

// onChange calls changed for every event, with whether the object is gone.
func onChange(changed func(p *packed, gone bool)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(object any) { changed(object.(*packed), false) },
		UpdateFunc: func(before, after any) {
			// After a relist, one name can stand for two objects.
			if before.(*packed).UID != after.(*packed).UID {
				changed(before.(*packed), true)
			}
			changed(after.(*packed), false)
		},
		DeleteFunc: func(object any) {
			if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = missed.Obj
			}
			if p, ok := object.(*packed); ok {
				changed(p, true)
			}
		},
	}
}
