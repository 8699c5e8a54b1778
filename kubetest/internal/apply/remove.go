package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/internal/kube"
)

// turnTime keeps an object that will not go from using up the time of all that follow it.
const turnTime = 2 * time.Minute

// RemoveExcept undoes every step but those named: it uninstalls releases, deletes what we created, and puts back what
// we adopted. What another run still holds is left to that run. It is repeatable, and sends nothing if there is nothing to do.
func (c Cluster) RemoveExcept(ctx context.Context, steps []string) error {
	return c.remove(ctx, func(step string) bool { return !slices.Contains(steps, step) }, len(steps) > 0)
}

func (c Cluster) remove(ctx context.Context, gone func(step string) bool, announce bool) error {
	known, err := store(c.StateDir).load()
	if err != nil || !slices.ContainsFunc(known.Steps, gone) && len(known.entries(isUnwanted)) == 0 && len(known.releasesOf(gone)) == 0 {
		return err
	}
	s, err := c.connect()
	if err != nil {
		return err
	}
	err = s.store.update(func(known *record) {
		known.Steps = slices.DeleteFunc(known.Steps, gone)
		for key, e := range known.Objects {
			e.Wants = slices.DeleteFunc(e.Wants, func(w want) bool { return gone(w.Step) })
			known.Objects[key] = e
		}
	})
	if err != nil {
		return err
	}
	return s.removeUnwanted(kube.Quiet(ctx), gone, announce)
}

func isUnwanted(e entry) bool { return len(e.Wants) == 0 }

// turnOf orders the removal. Custom resources go while their operator is still there to run their finalizers.
func turnOf(e entry) int {
	if e.groupKind() == crdKind {
		return 1
	}
	return slices.Index([]stage{ownObjects, -1, extensions, workloads, settings, definitions}, e.Stage)
}

// removeUnwanted undoes the releases of the steps that are gone, and lets go of the objects that no step wants.
// If told to announce them, it has one line for all that it deletes.
func (s *session) removeUnwanted(ctx context.Context, gone func(step string) bool, announce bool) error {
	failures := []error{s.undoReleasesWhole(ctx, gone)}
	known, err := s.store.load()
	if err != nil {
		return err
	}
	unwanted := known.entries(isUnwanted)
	r := removal{session: s, last: len(known.Steps) == 0, own: newOwnObjects(unwanted)}
	var removed []address
	for turn := range 6 {
		batch := slices.DeleteFunc(slices.Clone(unwanted), func(e entry) bool { return turnOf(e) != turn })
		if len(batch) == 0 {
			continue
		}
		outcomes := r.takeTurn(ctx, batch)
		failures = append(failures, s.store.update(func(known *record) {
			for i, o := range outcomes {
				if key := batch[i].key(); o.err == nil && !o.postponed && isUnwanted(known.Objects[key]) {
					delete(known.Objects, key)
				}
			}
		}))
		for i, o := range outcomes {
			if o.err != nil {
				failures = append(failures, fmt.Errorf("%s stays: %w", batch[i], o.err))
			} else if o.deleted != nil {
				removed = append(removed, batch[i].address)
			}
		}
	}
	if len(removed) > 0 && announce {
		s.Log.Warn(fmt.Sprintf("deleted %s, which no step holds any more", some(removed)))
	}
	return errors.Join(failures...)
}

type removal struct {
	*session
	// last says that no step is left, so that what must stay is given up for good.
	last bool
	own  ownObjectSet
}

type outcome struct {
	deleted *object
	pods    []corev1.Pod
	// postponed keeps the entry for a later removal.
	postponed bool
	err       error
}

// takeTurn asks for all deletions before it waits for one.
func (r removal) takeTurn(ctx context.Context, batch []entry) []outcome {
	ctx, cancel := context.WithTimeout(ctx, turnTime)
	defer cancel()
	outcomes := make([]outcome, len(batch))
	inParallel(len(batch), func(i int) {
		outcomes[i].err = retryConflicts(ctx, func() error { return r.letGo(ctx, &batch[i], &outcomes[i]) })
		if outcomes[i].err == nil {
			outcomes[i].err = retryConflicts(ctx, func() error { return r.dropOriginals(ctx, batch[i]) })
		}
	})
	inParallel(len(batch), func(i int) {
		if o := &outcomes[i]; o.err == nil {
			o.err = r.awaitWhole(ctx, batch[i], o.deleted, o.pods)
		}
	})
	return outcomes
}

func (r removal) letGo(ctx context.Context, e *entry, o *outcome) error {
	live, err := r.get(ctx, e.address)
	if err != nil && e.UID == "" && apierrors.IsForbidden(err) {
		return nil // we never got to see it, let alone to make it
	} else if err != nil || live == nil {
		return err
	}
	h := r.holdOf(*e, live)
	unmark := metadataPatch{Annotations: map[string]*string{holderPrefix + r.ID: nil}}
	switch {
	case !h.ours:
		e.Claims = nil
		return nil
	case len(h.others) > 0:
		e.Claims = nil
		_, err = r.patch(ctx, e.address, live, noChange(), unmark)
		return err
	case h.original != "":
		return r.restore(ctx, e, live, h.original)
	}
	if why := r.whyItStays(ctx, *e, live); why != "" {
		r.Log.Warn(fmt.Sprintf("%s stays, since %s", e, why))
		if o.postponed = !r.last; r.last {
			_, err = r.patch(ctx, e.address, live, noChange(), unmark)
		}
		return err
	}
	if err := r.noteClaims(ctx, e, live); err != nil {
		return err
	}
	o.deleted = live
	o.pods, err = r.beginDeletion(ctx, e.address, live)
	return err
}

// beginDeletion returns the pods that will go with the object. On a shared cluster it fails with a conflict if another run has just joined.
func (s *session) beginDeletion(ctx context.Context, a address, live *object) (pods []corev1.Pod, err error) {
	if stageOf(a) == workloads {
		pods, _, _ = s.podsOf(ctx, a, live) // whoever may not see them need not wait for them
	}
	version := ""
	if s.Shared {
		version = live.GetResourceVersion()
	}
	return pods, s.delete(ctx, a, live.GetUID(), version)
}

func (s *session) deleteWhole(ctx context.Context, e entry, live *object) error {
	pods, err := s.beginDeletion(ctx, e.address, live)
	if err != nil {
		return err
	}
	return s.awaitWhole(ctx, e, live, pods)
}

// awaitWhole waits for an object that was deleted and for its pods, and then deletes its claims.
func (s *session) awaitWhole(ctx context.Context, e entry, deleted *object, pods []corev1.Pod) (err error) {
	if deleted != nil {
		err = s.awaitGone(ctx, e.address, deleted.GetUID())
	}
	for i := 0; i < len(pods) && err == nil; i++ {
		err = s.awaitPodGone(ctx, &pods[i])
	}
	for name, uid := range e.Claims {
		claim := coreAddress("PersistentVolumeClaim", e.Namespace, name)
		if err == nil {
			err = s.delete(ctx, claim, uid, "")
		}
		if err == nil {
			err = s.awaitGone(ctx, claim, uid)
		}
	}
	return err
}

// noteClaims records the claims that the controller has made for a StatefulSet, which nothing would lead to once that is gone.
func (s *session) noteClaims(ctx context.Context, e *entry, live *object) error {
	if e.groupKind() != statefulSetKind {
		return nil
	}
	set, err := as[appsv1.StatefulSet](live)
	if err != nil || len(set.Spec.VolumeClaimTemplates) == 0 {
		return err
	}
	claims, err := s.server.CoreV1().PersistentVolumeClaims(e.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	e.Claims = map[string]types.UID{}
	for _, claim := range claims.Items {
		isOfSet := slices.ContainsFunc(set.Spec.VolumeClaimTemplates, func(template corev1.PersistentVolumeClaim) bool {
			ordinal, prefixed := strings.CutPrefix(claim.Name, template.Name+"-"+set.Name+"-")
			_, err := strconv.ParseUint(ordinal, 10, 32)
			return prefixed && err == nil
		})
		if isOfSet && !claim.CreationTimestamp.Before(&set.CreationTimestamp) && madeByController(&claim) {
			e.Claims[claim.Name] = claim.UID
		}
	}
	return s.store.update(func(known *record) { known.edit(e.address, func(stored *entry) { stored.Claims = e.Claims }) })
}

// madeByController goes by who wrote the access modes, which are set at a claim's creation and never change.
func madeByController(claim *corev1.PersistentVolumeClaim) bool {
	return slices.ContainsFunc(claim.ManagedFields, func(f metav1.ManagedFieldsEntry) bool {
		isController := f.Manager == "kube-controller-manager" || f.Manager == "k3s"
		return isController && f.Subresource == "" && f.FieldsV1 != nil && strings.Contains(f.FieldsV1.String(), `"f:accessModes"`)
	})
}
