package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/kubetest/kubetest/artifacts/events"
)

// send makes one object what its manifest says. What fails is tried again in the next round, from the start.
func (r *rollout) send(ctx context.Context, it *item) *problem {
	live, err := r.get(ctx, it.address)
	switch {
	case it.mode == joined && (live == nil && err == nil || apierrors.IsForbidden(err)):
		it.applied = true
		return nil
	case it.mode == ensured && apierrors.IsForbidden(err): // whoever may not see a namespace may not make it either
		it.applied = true
		return nil
	case err != nil:
	case live == nil:
		live, err = r.createMarked(ctx, it)
	case isLeaving(live):
		return &problem{text: "its namesake is being deleted"}
	default:
		live, err = r.change(ctx, it, live)
	}
	if err != nil {
		return r.refusal(ctx, err)
	}
	it.applied, it.live, it.version = true, live, live.GetResourceVersion()
	r.accepted.Add(1)
	r.Log.Debug("applied " + it.String())
	return &problem{text: "it has just been applied"}
}

// createMarked is the only way for an object to become ours to delete: a creation fails if the name is taken.
func (r *rollout) createMarked(ctx context.Context, it *item) (*object, error) {
	if err := r.forgetUID(it); err != nil {
		return nil, err
	}
	marked := it.manifest.DeepCopy()
	annotate(marked, holderPrefix+r.ID, digest(it.manifest))
	return r.create(ctx, it.address, marked)
}

// forgetUID leaves the marks to say whether the next object of this name is ours.
func (r *rollout) forgetUID(it *item) error {
	if it.entry.UID == "" {
		return nil
	}
	it.entry.UID, it.entry.Adopted = "", false
	return r.store.update(func(known *record) { known.edit(it.address, func(e *entry) { e.UID, e.Adopted = "", false }) })
}

// change is what applying a manifest does to an object that exists.
type change struct {
	patch patch
	// undo is set if the old values must be kept first.
	undo []byte
	// untouched says that the object is not ours and is as wanted, so that it is not even marked.
	untouched bool
}

// planChange returns a conflict for a change that is not allowed.
func (r *rollout) planChange(ctx context.Context, it *item, live *object, h hold) (change, error) {
	unchanged := change{patch: noChange(), untouched: len(h.others) == 0}
	sum := digest(it.manifest)
	isBare := it.mode == joined || it.mode == ensured && (it.groupKind() == namespaceKind || it.upgrades || !h.createdAlone())
	if isBare || len(h.others) > 0 && !slices.ContainsFunc(h.others, func(other string) bool { return other != sum }) {
		return unchanged, nil
	}
	p, err := threeWay(r.store.manifest(h.manifest), it.manifest, live)
	if err != nil || h.createdAlone() {
		return change{patch: p}, err
	}
	undo, err := r.undoOf(ctx, it.address, live, p)
	wouldChange := undo != nil || apierrors.IsInvalid(err) || apierrors.IsForbidden(err)
	switch {
	case !wouldChange:
		unchanged.untouched = unchanged.untouched && !h.ours
		return unchanged, err
	case len(h.others) > 0:
		return change{}, anotherRun
	case r.Shared && !r.step.Adopt:
		return change{}, notOurs
	}
	return change{patch: p, undo: undo}, err
}

func (r *rollout) change(ctx context.Context, it *item, live *object) (*object, error) {
	h := r.holdOf(it.entry, live)
	it.shared = len(h.others) > 0
	if h.createdAlone() && r.repeats && it.mode == sent && it.stage == workloads {
		if it.runsOnce() {
			return r.recreate(ctx, it, live)
		}
		if err := r.noteStalePods(ctx, it, live); err != nil {
			return nil, err
		}
	}
	c, err := r.planChange(ctx, it, live, h)
	if err != nil || c.untouched {
		return live, err
	}
	if !h.ours {
		err = r.forgetUID(it)
	}
	if !h.ours && len(h.others) == 0 {
		h.original = "" // a copy's
	}
	marks := metadataPatch{Annotations: map[string]*string{holderPrefix + r.ID: new(digest(it.manifest))}}
	if err == nil && c.undo != nil {
		h.original, err = r.saveOriginal(ctx, it.address, live, h.original, c.undo)
		marks.Annotations[originalKey] = &h.original
	}
	if err != nil {
		return nil, err
	}
	changed, err := r.patch(ctx, it.address, live, c.patch, marks)
	if apierrors.IsInvalid(err) && h.createdAlone() && r.mayRecreate(ctx, it) {
		return r.recreate(ctx, it, live)
	}
	return changed, err
}

// mayRecreate says whether only an immutable field is in the way, which a new cluster would not mind. In an
// upgrade from an earlier step that is a true fault, except for what runs once.
func (r *rollout) mayRecreate(ctx context.Context, it *item) bool {
	if it.upgrades && !it.runsOnce() || r.Shared && it.stage == definitions {
		return false
	}
	trial := it.manifest.DeepCopy()
	_, err := r.create(ctx, it.address, trial, metav1.DryRunAll)
	return apierrors.IsAlreadyExists(err) || it.groupKind() == "Service" && err != nil && strings.Contains(err.Error(), "already allocated")
}

func (r *rollout) recreate(ctx context.Context, it *item, live *object) (*object, error) {
	e := it.entry
	err := r.noteClaims(ctx, &e, live)
	if err == nil {
		err = r.deleteWhole(ctx, e, live)
	}
	if err != nil {
		return nil, err
	}
	return r.createMarked(ctx, it)
}

func (r *rollout) noteStalePods(ctx context.Context, it *item, live *object) error {
	pods, _, err := r.podsOf(ctx, it.address, live)
	it.stale = map[types.UID]bool{}
	for _, pod := range pods {
		it.stale[pod.UID] = true
		it.leaving[podAddress(&pod)] = true // a controller may remove it between two looks
	}
	return err
}

func (r *rollout) unknownKind(it *item) *problem {
	p := &problem{text: fmt.Sprintf("the cluster has no kind %s in %s; apply its CRD first, or with it", it.Kind, it.APIVersion)}
	switch {
	case it.crd != nil && serves(it.crd.manifest, it.gvk().Version):
		p.text = "the server does not list its kind yet"
	case it.crd != nil:
		p.text, p.kind = fmt.Sprintf("%s does not serve %s", it.crd, it.APIVersion), refused
	case it.group() == certManager:
		p.text, p.kind = "the cluster has no cert-manager; give --addons=certificates, or apply cert-manager first", refused
	default:
		p.kind = r.absence()
	}
	return p
}

// absence is the kind of problem of a missing kind or namespace, which one of the step's programs may be about to make.
func (r *rollout) absence() problemKind {
	if slices.ContainsFunc(r.items, func(it *item) bool { return it.stage == workloads }) {
		return needsProgram
	}
	return refused
}

// refusal says what an error of the API server means for an object.
func (r *rollout) refusal(ctx context.Context, err error) *problem {
	p := &problem{text: err.Error()}
	var status apierrors.APIStatus
	var harm conflict
	switch {
	case errors.As(err, &harm):
		p.kind, p.class = final, events.Usage
	case apierrors.IsUnauthorized(err):
		p.kind, p.class = refused, events.Infrastructure
	case !errors.As(err, &status):
		p.kind, p.class = suspect, events.Infrastructure
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
	// The cluster's own controllers are about to mend these two.
	case strings.Contains(p.text, `serviceaccount "default" not found`), strings.Contains(p.text, "status unknown for quota"):
	case apierrors.IsNotFound(err):
		p.kind = r.absence()
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err),
		apierrors.IsForbidden(err), apierrors.IsMethodNotSupported(err):
		p.kind = refused
	default:
		return r.blameWebhook(ctx, p.text)
	}
	return p
}
