package apply

import (
	"cmp"
	"context"
	"slices"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/kube"
)

// Drift returns "" if a step's objects are still as kubetest left them, and else the first difference.
func (c Cluster) Drift(ctx context.Context, step string) (why string, err error) {
	known, err := store(c.StateDir).load()
	if err != nil {
		return "", err
	}
	if !slices.Contains(known.Steps, step) {
		return "its objects were removed", nil
	}
	s, err := c.connect()
	if err != nil {
		return "", err
	}
	ctx = kube.Quiet(ctx)
	entries := known.entries(func(e entry) bool { return e.wantOf(step) >= 0 })
	reasons, errs := make([]string, len(entries)), make([]error, len(entries))
	inParallel(len(entries), func(i int) { reasons[i], errs[i] = s.drift(ctx, entries[i], step) })
	return cmp.Or(reasons...), events.Classify(events.Infrastructure, cmp.Or(errs...))
}

func (s *session) drift(ctx context.Context, e entry, step string) (string, error) {
	onlyExists := e.Wants[e.wantOf(step)].Manifest == ""
	if onlyExists && e.UID == "" {
		return "", nil
	}
	manifest := s.store.manifest(e.Manifest)
	if !onlyExists && (manifest == nil || !slices.ContainsFunc(e.Wants, func(w want) bool { return w.Manifest == e.Manifest })) {
		return e.String() + " was changed by a step that is gone", nil
	}
	live, err := s.get(ctx, e.address)
	gone := live == nil || live.GetDeletionTimestamp() != nil
	switch {
	case err != nil:
		return "", err
	case gone && (e.Superseded || manifest != nil && removesItself(manifest)):
	case gone:
		return e.String() + " was deleted", nil
	case e.UID != "" && e.UID != live.GetUID():
		return e.String() + " was replaced", nil
	case !onlyExists && fingerprint(live, manifest) != e.Seen:
		return e.String() + " was changed", nil
	}
	return "", nil
}

func removesItself(manifest *object) bool {
	spec, _ := manifest.Object["spec"].(map[string]any)
	return spec["ttlSecondsAfterFinished"] != nil
}

// fingerprint digests what an object holds in the fields that its manifest names. Controllers may fill the others.
func fingerprint(live, manifest *object) string {
	return digest(namedFields(settable(live), settable(manifest)))
}

func namedFields(live, manifest any) any {
	switch named := manifest.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		picked := map[string]any{}
		for key, value := range named {
			picked[key] = namedFields(fields[key], value)
		}
		return picked
	case []any:
		elements, _ := live.([]any)
		if len(named) == 0 {
			return nil
		}
		picked := make([]any, len(elements))
		for i := range min(len(named), len(elements)) {
			picked[i] = namedFields(elements[i], named[i])
		}
		return picked
	case nil:
		return nil
	}
	return live
}
