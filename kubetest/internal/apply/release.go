package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/kubetest/internal/helm"
)

// releaseEntry is a step's change of a Helm release. It is recorded before Helm runs.
type releaseEntry struct {
	Step string `json:"step"`
	helm.Release
	// Helm is the program's path.
	Helm string `json:"helm"`
	// Before is the revision that undoes the step, or 0 if the step installs the release.
	Before int `json:"before,omitempty"`
	// Adopted says that the release is somebody else's.
	Adopted bool `json:"adopted,omitempty"`
}

func (r *record) releasesOf(chosen func(step string) bool) []releaseEntry {
	return slices.DeleteFunc(slices.Clone(r.Releases), func(e releaseEntry) bool { return !chosen(e.Step) })
}

// takenKey marks an object that was there before the release that now has it.
const takenKey = "kubetest.io/taken-by"

// lockOf is the ConfigMap that stands for a release on a shared cluster. Runs hold it as they would any
// object, so whoever creates it installs the release, and whoever holds it last undoes that.
func lockOf(release helm.Release) address {
	return coreAddress("ConfigMap", release.Namespace, "kubetest-release-"+release.Name)
}

// claim finds out whose the release and its objects are, and refuses to harm others'. It adds
// to ground the release's lock, and the objects that must be adopted before Helm can take them.
func (in *installation) claim(ctx context.Context, ground, release *rollout, upgrades bool) (_ releaseEntry, lock *item, err error) {
	known, err := in.store.load()
	if err != nil {
		return releaseEntry{}, nil, err
	}
	e := releaseEntry{Step: in.step.Name, Release: in.release, Helm: in.program.Path}
	latest, held, err := in.lookAtRelease(ctx)
	if err != nil {
		return e, nil, events.Classify(events.Infrastructure, err)
	}
	e.Before = latest.Number
	if held != nil && !upgrades {
		e.Before, _ = strconv.Atoi(text(held, "data.before"))
	}
	e.Adopted = !upgrades && e.Before > 0 ||
		slices.ContainsFunc(known.Releases, func(other releaseEntry) bool { return other.Release == in.release && other.Adopted })
	if in.Shared && e.Adopted && !in.step.Adopt {
		return e, nil, conflictList([]error{fmt.Errorf("the release %s: %w", in.release, notOurs)})
	}
	if in.Shared {
		manifest := newObject(lockOf(in.release))
		manifest.Object["data"] = map[string]any{"inputs": in.inputs, "before": strconv.Itoa(e.Before)}
		lock = newItem(lockOf(in.release), sent, manifest)
		ground.items = append(ground.items, lock)
	}
	due := release.filter(func(it *item) bool { return it.located })
	conflicts, adopted := make([]error, len(due)), make([]*item, len(due))
	inParallel(len(due), func(i int) {
		it := due[i]
		live, err := in.get(ctx, it.address)
		isHook := len(hookEvents(it.manifest)) > 0
		switch {
		case err != nil || live == nil: // Helm meets the error too
		case live.GetAnnotations()[originalKey] == "" && releaseOf(live) == in.release.String() && (latest.Number > 0 || held != nil):
		case isHook && (!in.Shared || len(hookEvents(live)) > 0 && (latest.Number > 0 || held != nil)):
		case isHook:
			conflicts[i] = fmt.Errorf("%s: %w", it, conflict("it is not ours, and Helm would delete it to make room for a hook"))
		default:
			// Helm would take over even what is just as the chart has it, such as a claim that an earlier release has left.
			manifest := in.asHelmMarksIt(it.manifest)
			annotate(manifest, takenKey, in.release.String())
			adopted[i] = newItem(it.address, sent, manifest)
		}
	})
	if err := conflictList(conflicts); err != nil {
		return e, nil, err
	}
	// Of two items of one object, addContainers keeps the first.
	ground.items = append(slices.DeleteFunc(adopted, func(it *item) bool { return it == nil }), ground.items...)
	ground.step.NoWait = true // the release as a whole is waited for
	in.ensureOwnNamespace(ground, release)
	ground.addContainers(ctx)
	return e, lock, ground.refuseConflicts(ctx)
}

// ensureOwnNamespace lets a chart hold the namespace of its own release, which must exist before Helm runs.
func (in *installation) ensureOwnNamespace(ground, release *rollout) {
	at := coreAddress(namespaceKind, "", in.release.Namespace)
	isIt := func(it *item) bool { return it.key() == at.key() }
	adopted := slices.ContainsFunc(ground.items, func(it *item) bool { return isIt(it) && it.mode == sent })
	if i := slices.IndexFunc(release.items, isIt); i >= 0 && !adopted {
		ground.items = append(slices.DeleteFunc(ground.items, isIt), newItem(at, sent, in.asHelmMarksIt(release.items[i].manifest)))
	}
}

func (in *installation) asHelmMarksIt(manifest *object) *object {
	marked := manifest.DeepCopy()
	annotate(marked, releaseNameKey, in.release.Name)
	annotate(marked, releaseNamespaceKey, in.release.Namespace)
	_ = unstructured.SetNestedField(marked.Object, "Helm", "metadata", "labels", "app.kubernetes.io/managed-by")
	return marked
}

// lookAtRelease returns the release's last revision and its lock, as they were at one time. It waits while another run takes them away.
func (in *installation) lookAtRelease(ctx context.Context) (latest helm.Revision, lock *object, err error) {
	if latest, err = in.program.Latest(ctx, in.release); err != nil || !in.Shared {
		return latest, nil, err
	}
	for ctx.Err() == nil {
		if lock, err = in.get(ctx, lockOf(in.release)); err != nil || lock != nil && !isLeaving(lock) {
			return latest, lock, err
		}
		if lock != nil {
			limited, cancel := context.WithTimeout(ctx, in.step.Timeout)
			err = in.awaitGone(limited, lockOf(in.release), lock.GetUID())
			cancel()
		}
		again, failure := in.program.Latest(ctx, in.release)
		if err = cmp.Or(err, failure); err != nil || again == latest {
			return latest, nil, err
		}
		latest = again
	}
	return latest, nil, context.Cause(ctx)
}

// Uninstall undoes the releases alone, for a cluster that is about to go with all else that it holds.
func (c Cluster) Uninstall(ctx context.Context) error {
	if !HasReleases(c.StateDir) {
		return nil
	}
	s, err := c.connect()
	if err != nil {
		return err
	}
	return s.undoReleases(kube.Quiet(ctx), func(string) bool { return true })
}

// HasReleases reports whether a chart is installed on the cluster whose StateDir is dir.
func HasReleases(dir string) bool {
	known, err := store(dir).load()
	return err == nil && len(known.Releases) > 0
}

// undoReleasesWhole also waits for the pods of the workloads that Helm deletes, since they would go on running old code and holding Leases.
func (s *session) undoReleasesWhole(ctx context.Context, gone func(step string) bool) error {
	known, err := s.store.load()
	if err != nil {
		return err
	}
	undone := known.releasesOf(gone)
	pods := map[address][]corev1.Pod{}
	for _, e := range known.entries(func(e entry) bool {
		return e.Stage == workloads && slices.ContainsFunc(undone, func(r releaseEntry) bool { return r.String() == e.Release })
	}) {
		if live, _ := s.get(ctx, e.address); live != nil { // whoever may not see them need not wait for them
			pods[e.address], _, _ = s.podsOf(ctx, e.address, live)
		}
	}
	if err := s.undoReleases(ctx, gone); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, turnTime)
	defer cancel()
	for at, leaving := range pods {
		if live, failure := s.get(ctx, at); failure == nil && (live == nil || live.GetDeletionTimestamp() != nil) {
			err = errors.Join(err, s.awaitWhole(ctx, entry{address: at}, live, leaving))
		}
	}
	return err
}

// undoReleases takes each release back to where the first of the steps that are gone found it, the last release first.
func (s *session) undoReleases(ctx context.Context, gone func(step string) bool) (err error) {
	known, err := s.store.load()
	if err != nil {
		return err
	}
	undone := known.releasesOf(gone)
	for i, e := range slices.Backward(undone) {
		isIt := func(other releaseEntry) bool { return other.Release == e.Release }
		if slices.IndexFunc(undone, isIt) < i {
			continue
		}
		isLast, failure := s.closeLock(ctx, known, e.Release)
		if failure == nil && isLast {
			failure = s.undoRelease(ctx, known, e)
		}
		if failure == nil {
			failure = s.store.update(func(known *record) { known.dropRelease(e.Release, gone, isLast) })
		}
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("the release %s stays: %w", e.Release, failure))
		}
	}
	return err
}

// dropRelease leaves the release's objects to be removed as any others, unless another run still uses them.
func (r *record) dropRelease(release helm.Release, gone func(step string) bool, wasLast bool) {
	r.Releases = slices.DeleteFunc(r.Releases, func(e releaseEntry) bool { return e.Release == release && gone(e.Step) })
	remains := slices.ContainsFunc(r.Releases, func(e releaseEntry) bool { return e.Release == release })
	for key, e := range r.Objects {
		switch {
		case e.Release != release.String():
			continue
		case !wasLast:
			e.Release, e.UID = "", ""
		case remains:
			e.UID, e.Superseded = "", false // the rollback may have made it anew
		}
		r.Objects[key] = e
	}
}

// closeLock lets go of a release that another run holds too. Otherwise it keeps all from joining, if the release is to go for good.
func (s *session) closeLock(ctx context.Context, known *record, release helm.Release) (isLast bool, err error) {
	if !s.Shared {
		return true, nil
	}
	at := lockOf(release)
	e := known.Objects[at.key()]
	err = retryConflicts(ctx, func() error {
		live, err := s.get(ctx, at)
		if live == nil {
			isLast = e.UID != "" // without a lock of ours, Helm never ran
			return err
		}
		h := s.holdOf(e, live)
		isLast = h.alone()
		marks := map[string]*string{closingKey: new(s.ID)}
		if !isLast {
			marks = map[string]*string{holderPrefix + s.ID: nil}
		}
		if h.ours && isUnwanted(e) {
			_, err = s.patch(ctx, at, live, noChange(), metadataPatch{Annotations: marks})
		}
		return err
	})
	return isLast, err
}

func (s *session) undoRelease(ctx context.Context, known *record, e releaseEntry) error {
	program := s.helmAt(e.Helm)
	if path, err := helm.Find(s.Env); err == nil {
		program.Path = path
	}
	undo := func(hooks bool) error { return program.Uninstall(ctx, e.Release, hooks) }
	if e.Before > 0 {
		if latest, err := program.Latest(ctx, e.Release); err != nil || latest.Number <= e.Before {
			return err
		}
		undo = func(hooks bool) error { return program.Rollback(ctx, e.Release, e.Before, hooks) }
	} else if harmed, err := s.readyUninstall(ctx, known, e.Release); err != nil {
		return err
	} else if harmed != "" {
		s.Log.Warn(fmt.Sprintf("the release %s is removed without Helm and its hooks, since Helm would delete %s", e.Release, harmed))
		stored := metav1.ListOptions{LabelSelector: "owner=helm,name=" + e.Name}
		return s.server.CoreV1().Secrets(e.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, stored)
	}
	err := undo(true)
	if err != nil && ctx.Err() == nil && undo(false) == nil {
		s.Log.Warn(fmt.Sprintf("the release %s was undone without its hooks: %v", e.Release, err))
		return nil
	}
	return err
}

// readyUninstall notes the claims that Helm would leave. Helm deletes
// by name, so it returns an object that must be spared, if there is one.
func (s *session) readyUninstall(ctx context.Context, known *record, release helm.Release) (harmed string, err error) {
	r := removal{session: s, own: newOwnObjects(known.entries(isUnwanted))}
	mayBeOfIt := func(e entry) bool {
		return e.Release == release.String() || e.Adopted || e.groupKind() == namespaceKind
	}
	for _, e := range known.entries(mayBeOfIt) {
		if !s.Shared && !e.Adopted && e.groupKind() != statefulSetKind {
			continue
		}
		live, err := s.get(ctx, e.address)
		if err != nil {
			return "", err
		}
		if live == nil || e.Release == "" && releaseOf(live) != release.String() {
			continue
		}
		if !s.holdOf(e, live).createdAlone() || r.whyItStays(ctx, e, live) != "" {
			harmed = e.String()
		} else if err := s.noteClaims(ctx, &e, live); err != nil {
			return "", err
		}
	}
	return harmed, nil
}
