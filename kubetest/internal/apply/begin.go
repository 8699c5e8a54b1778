package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kubetest/kubetest/artifacts/events"
)

// locate finds the resource of each item, and gives it the namespace that its kind calls for.
func (r *rollout) locate(ctx context.Context, items []*item) {
	type answer struct {
		mapping *meta.RESTMapping
		err     error
	}
	answers := map[schema.GroupVersionKind]answer{}
	for _, it := range items {
		if it.located {
			continue
		}
		found, asked := answers[it.gvk()]
		if !asked {
			found.mapping, found.err = r.server.Mapping(ctx, it.gvk())
			answers[it.gvk()] = found
		}
		switch {
		case ctx.Err() != nil:
			return
		case meta.IsNoMatchError(found.err):
			it.setProblem(r.unknownKind(it))
		case found.err != nil:
			it.setProblem(r.refusal(ctx, found.err))
		default:
			it.Resource, it.Namespace, it.located = found.mapping.Resource.Resource, r.namespaceOf(it), true
			if found.mapping.Scope.Name() == meta.RESTScopeNameRoot {
				it.Namespace = ""
			}
			it.manifest.SetNamespace(it.Namespace)
		}
	}
}

func (r *rollout) namespaceOf(it *item) string {
	return cmp.Or(it.Namespace, r.step.Namespace, r.server.Namespace)
}

// addContainers adds the step's namespace. On a shared cluster it also adds the namespaces and CRDs
// that the objects live in, since another run may have made them and would take them away.
func (r *rollout) addContainers(ctx context.Context) {
	r.locate(ctx, r.items)
	known := map[string]bool{}
	r.items = slices.DeleteFunc(r.items, func(it *item) bool { // one manifest may have left its namespace out
		repeated := known[it.key()]
		known[it.key()] = true
		return repeated
	})
	add := func(a address, m mode) {
		if a.Name != "" && !known[a.key()] {
			it := newItem(a, m, newObject(a))
			known[a.key()], it.located, r.items = true, true, append(r.items, it)
		}
	}
	add(coreAddress(namespaceKind, "", r.step.Namespace), ensured)
	for _, it := range r.items {
		if !r.Shared {
			return
		}
		add(coreAddress(namespaceKind, "", it.Namespace), joined)
		if it.located && strings.Contains(it.group(), ".") && !isBuiltIn(it.gvk()) {
			name := it.Resource + "." + it.group()
			add(address{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", "", name}, joined)
		}
	}
}

// refuseConflicts stops a step before it sends anything, if it would change what it may not.
func (r *rollout) refuseConflicts(ctx context.Context) error {
	if !r.Shared {
		return nil
	}
	known, err := r.store.load()
	if err != nil {
		return err
	}
	due := r.filter(func(it *item) bool { return it.located && it.mode == sent })
	conflicts := make([]error, len(due))
	inParallel(len(due), func(i int) {
		it := due[i]
		err := retryConflicts(ctx, func() error {
			live, err := r.get(ctx, it.address)
			if live != nil && !isLeaving(live) {
				_, err = r.planChange(ctx, it, live, r.holdOf(known.Objects[it.key()], live))
			}
			return err
		})
		if _, isConflict := errors.AsType[conflict](err); isConflict { // any other error comes again when the object is sent
			conflicts[i] = fmt.Errorf("%s: %w", it, err)
		}
	})
	return conflictList(conflicts)
}

// conflict is why an object may not be changed.
type conflict string

func (c conflict) Error() string { return string(c) }

const (
	notOurs    conflict = "it is not ours, and would change"
	anotherRun conflict = "another run holds it, with other content"
)

func conflictList(conflicts []error) error {
	const shown = 20
	conflicts = slices.DeleteFunc(conflicts, func(err error) bool { return err == nil })
	if len(conflicts) == 0 {
		return nil
	}
	lines := []string{"nothing was sent, since it would harm objects that are already on the cluster:"}
	for _, err := range conflicts[:min(len(conflicts), shown)] {
		lines = append(lines, "  "+err.Error())
	}
	if len(conflicts) > shown {
		lines = append(lines, fmt.Sprintf("  and %d more", len(conflicts)-shown))
	}
	all := errors.Join(conflicts...)
	if errors.Is(all, notOurs) {
		lines = append(lines, "use other names, or give the step adopt: true, which puts the old values back at the end")
	}
	if errors.Is(all, anotherRun) {
		lines = append(lines, "wait for that run, or use other names; if its machine is gone, delete what it left")
	}
	return events.Classify(events.Usage, errors.New(strings.Join(lines, "\n")))
}

// begin notes the step, and first takes away what an earlier form of it held and this one does not.
func (r *rollout) begin(ctx context.Context) error {
	modes := map[string]mode{}
	for _, it := range r.items {
		modes[it.key()] = it.mode
		if !it.located { // its scope is not known yet
			a := it.address
			for _, a.Namespace = range []string{"", r.namespaceOf(it)} {
				modes[a.key()] = it.mode
			}
		}
	}
	err := r.store.update(func(known *record) {
		if r.repeats = slices.Contains(known.Steps, r.step.Name); !r.repeats {
			known.Steps = append(known.Steps, r.step.Name)
		}
		for _, e := range known.entries(func(e entry) bool { return e.wantOf(r.step.Name) >= 0 }) {
			i := e.wantOf(r.step.Name)
			if m, wanted := modes[e.key()]; wanted && (m != joined || e.Wants[i].Manifest == "") {
				continue
			}
			e.Wants = slices.Delete(e.Wants, i, i+1)
			known.Objects[e.key()] = e
			if last := len(e.Wants) - 1; last >= 0 && e.Release == "" && !r.ofChart {
				r.revert(e, e.Wants[last].Manifest)
			}
		}
	})
	if err != nil || !r.repeats {
		return err
	}
	return r.removeUnwanted(ctx, func(step string) bool { return step == r.step.Name }, !r.ofChart)
}

func (r *rollout) revert(e entry, digest string) {
	if manifest := r.store.manifest(digest); manifest != nil && digest != e.Manifest {
		it := newItem(e.address, reverted, manifest)
		it.located, it.stage, r.items = true, e.Stage, append(r.items, it)
	}
}

// recordIntent notes objects before they are sent, so that a killed run's can still be removed.
func (r *rollout) recordIntent(items []*item) error {
	items = slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return it.recorded || !it.located })
	if len(items) == 0 {
		return nil
	}
	digests := make([]string, len(items))
	for i, it := range items {
		var err error
		if digests[i], err = r.store.keep(it.manifest); err != nil {
			return err
		}
	}
	return r.store.update(func(known *record) {
		earlier := known.Steps[:max(0, slices.Index(known.Steps, r.step.Name))]
		for i, it := range items {
			e, w := known.Objects[it.key()], want{Step: r.step.Name}
			e.address, e.Stage = it.address, max(e.Stage, it.stage)
			if it.mode == sent || it.mode == watched && len(hookEvents(it.manifest)) == 0 {
				w.Manifest = digests[i]
			}
			if own := e.wantOf(r.step.Name); own >= 0 {
				e.Wants[own] = w
			} else if it.mode != reverted {
				e.Wants = append(e.Wants, w)
			}
			if it.mode == watched && r.release != "" && !e.Adopted && it.key() != coreAddress(namespaceKind, "", r.step.Namespace).key() {
				e.Release, e.UID = r.release, "" // Helm may make it anew
			}
			it.upgrades = slices.ContainsFunc(e.Wants, func(w want) bool { return slices.Contains(earlier, w.Step) })
			known.Objects[it.key()], it.entry, it.recorded = e, e, true
		}
	})
}

// recordOutcome notes the UIDs of the objects that we have come to hold, and what they were last seen to hold.
func (r *rollout) recordOutcome(items []*item) error {
	items = slices.DeleteFunc(slices.Clone(items), func(it *item) bool { return !it.recorded || !it.applied || it.live == nil })
	if len(items) == 0 {
		return nil
	}
	return r.store.update(func(known *record) {
		for _, it := range items {
			known.edit(it.address, func(e *entry) {
				if len(hookEvents(it.manifest)) > 0 && it.mode == watched {
					return
				}
				if h := r.holdOf(it.entry, it.live); h.ours {
					e.UID, e.Adopted, e.Unmarked = it.live.GetUID(), h.original != "", false
				}
				if it.mode != ensured && it.mode != joined {
					e.Manifest, e.Seen = digest(it.manifest), fingerprint(it.live, it.manifest)
				}
			})
		}
	})
}
