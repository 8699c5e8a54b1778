package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/kubetest/kubetest/artifacts/events"
)

const (
	parallel = 8
	// lag is how long the cluster's own controllers and caches may take to catch up.
	lag = 3 * time.Second
	// operatorLag is how long a pod that has just become ready may take to create what others need.
	operatorLag = 15 * time.Second
	// notFoundTime is how long a server that listens may take to add its paths.
	notFoundTime = 10 * time.Second
)

// rollout is one wait for a set of objects. It goes in rounds: each applies what can be applied, and then looks at all that is not ready.
type rollout struct {
	Cluster
	server *server
	record *record
	path   string // of the manifests, absolute; empty if the items are only waited for
	items  []*item
	nonce  string // sets its probes of webhooks apart from earlier ones

	pruned   bool
	progress string
}

var errFault = errors.New("a problem is certain")

func (r *rollout) run(ctx context.Context, timeout time.Duration) error {
	ctx = klog.NewContext(ctx, klog.Logger{}) // client-go would print the errors that it also returns
	defer r.removeHookProbes(ctx)
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	pace := wait.Backoff{Duration: 20 * time.Millisecond, Factor: 1.05, Steps: 1000, Cap: 250 * time.Millisecond}
	err := pace.DelayFunc().Until(limited, true, true, r.round)
	switch {
	case err == nil:
		return r.releaseLeasesOfLeavers(ctx)
	case ctx.Err() != nil:
		return fmt.Errorf("%w; last saw: %s", context.Cause(ctx), r.progress)
	case errors.Is(err, errFault):
		return r.explain(ctx, "", r.faults())
	case limited.Err() != nil:
		return r.explain(ctx, fmt.Sprintf("not ready after %v: ", timeout), r.unready())
	}
	return events.Classify(events.Infrastructure, err)
}

func (r *rollout) round(ctx context.Context) (done bool, err error) {
	for s := definitions; s <= ownObjects; s++ {
		if err := r.applyStage(ctx, s); err != nil {
			return false, err
		}
		if len(r.faults()) > 0 {
			return false, errFault
		}
		// Pods often give up when the kinds that they watch are not served yet.
		if s == definitions {
			r.inspect(ctx, func(it *item) bool { return it.stage == definitions })
			if slices.ContainsFunc(r.items, func(it *item) bool { return it.groupKind() == crdKind && it.problem != nil && !it.served }) {
				return false, r.report()
			}
		}
	}
	if err := r.prune(ctx); err != nil {
		return false, err
	}
	r.inspect(ctx, func(it *item) bool { return it.stage != definitions })
	return len(r.unready()) == 0, r.report()
}

// each does work for the items in parallel. What it finds after ctx has ended is dropped, to keep the last true finding.
func each(ctx context.Context, items []*item, work func(*item) *problem) {
	var group errgroup.Group
	group.SetLimit(parallel)
	for _, it := range items {
		group.Go(func() error {
			if p := work(it); ctx.Err() == nil {
				it.setProblem(p)
			}
			return nil
		})
	}
	_ = group.Wait()
}

func (r *rollout) filter(keep func(*item) bool) []*item {
	return slices.DeleteFunc(slices.Clone(r.items), func(it *item) bool { return !keep(it) })
}

func (r *rollout) unready() []*item {
	return r.filter(func(it *item) bool { return it.problem != nil })
}

// inspect looks at a workload even when it was ready, since it may have crashed since.
func (r *rollout) inspect(ctx context.Context, chosen func(*item) bool) {
	due := r.filter(func(it *item) bool { return chosen(it) && it.applied && (it.problem != nil || it.stage == workloads) })
	each(ctx, due, func(it *item) *problem { return r.readiness(ctx, it) })
}

// applyStage notes which objects are new before it creates them, so that a killed run's can still be removed.
func (r *rollout) applyStage(ctx context.Context, s stage) error {
	due := r.filter(func(it *item) bool { return it.stage == s && !it.applied })
	due = slices.DeleteFunc(due, func(it *item) bool {
		blocker := r.blocker(it)
		if blocker != nil {
			it.setProblem(&problem{text: "it is held back until " + blocker.String() + " is ready"})
		}
		return blocker != nil
	})
	isLocated := func(it *item) bool { return it.located }
	unseen := slices.DeleteFunc(slices.Clone(due), isLocated)
	each(ctx, unseen, func(it *item) *problem { return r.locate(ctx, it) })
	if err := r.record.noteCreated(slices.DeleteFunc(unseen, func(it *item) bool { return !it.located || it.stale })); err != nil {
		return err
	}
	each(ctx, slices.DeleteFunc(due, func(it *item) bool { return !it.located }), func(it *item) *problem { return r.send(ctx, it) })
	return nil
}

// blocker returns what a custom resource must wait for: its CRD, and the webhooks that would see it.
func (r *rollout) blocker(it *item) *item {
	if it.crd == nil {
		return nil
	}
	if it.crd.problem != nil {
		return it.crd
	}
	for _, other := range r.items {
		if other.stage == extensions && other.problem != nil && intercepts(other.manifest, it.group()) {
			return other
		}
	}
	return nil
}

func (r *rollout) locate(ctx context.Context, it *item) *problem {
	located, err := r.server.locate(ctx, it.address)
	if errors.Is(err, errUnknownKind) {
		return r.unknownKind(it)
	}
	if err == nil {
		err = r.server.get(ctx, located, new(struct{}))
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return refusal(err)
	}
	it.address, it.located, it.stale = located, true, err == nil
	it.manifest.SetNamespace(located.Namespace)
	return &problem{text: "it has not been applied"}
}

func (r *rollout) unknownKind(it *item) *problem {
	p := &problem{text: fmt.Sprintf("the cluster has no kind %s in %s; apply its CRD first, or with it", it.Kind, it.APIVersion), limit: after(lag)}
	switch {
	case it.crd != nil:
		p.text = fmt.Sprintf("%s does not serve %s", it.crd, it.APIVersion)
	case it.group() == certManager:
		p.text, p.limit = "the cluster has no cert-manager; give --addons=certificates, or apply cert-manager first", certain()
	case r.workloads() > 0:
		p.limit = afterOthers(operatorLag)
	}
	return p
}

func (r *rollout) send(ctx context.Context, it *item) *problem {
	err := r.server.apply(ctx, it.address, it.manifest)
	if apierrors.IsInvalid(err) && it.stale && runsOnce(it) {
		return r.recreate(ctx, it) // most of its fields cannot be changed
	} else if err != nil {
		return refusal(err)
	}
	it.applied = true
	r.Log.Debug("applied " + it.String())
	return &problem{text: "it has just been applied"}
}

func runsOnce(it *item) bool { return it.groupKind() == "Pod" || it.groupKind() == "Job.batch" }

func (r *rollout) recreate(ctx context.Context, it *item) *problem {
	if err := r.server.deleteAndWait(ctx, it.address); err != nil {
		return refusal(err)
	}
	it.stale, it.applied = false, false
	return &problem{text: "it is being replaced"}
}

// refusal says how long an error of the API server is worth trying again.
func refusal(err error) *problem {
	p := &problem{text: err.Error()}
	var status apierrors.APIStatus
	switch {
	case !errors.As(err, &status), apierrors.IsUnauthorized(err):
		p.ofCluster, p.limit = true, after(30*time.Second)
	// The server answers a field that the schema lacks with a bare 500.
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err), strings.Contains(p.text, "failed to create typed patch object"):
		p.limit = certain()
	case apierrors.IsForbidden(err), apierrors.IsNotFound(err), apierrors.IsMethodNotSupported(err):
		p.limit = after(lag)
	}
	return p
}

func (r *rollout) workloads() (n int) {
	for _, it := range r.items {
		if it.stage == workloads {
			n++
		}
	}
	return n
}

// faults returns the items whose problem has become certain.
func (r *rollout) faults() []*item {
	starting := slices.ContainsFunc(r.items, func(it *item) bool { return it.stage == workloads && it.problem != nil && !it.problem.limit.set })
	return r.filter(func(it *item) bool {
		if it.problem == nil || !it.problem.limit.set {
			return false
		}
		if it.problem.limit.patient && starting {
			it.since = time.Now()
			return false
		}
		return time.Since(it.since) >= it.problem.limit.grace
	})
}

// report ends a round.
func (r *rollout) report() error {
	if len(r.faults()) > 0 {
		return errFault
	}
	if unready := byImportance(r.unready()); len(unready) > 0 {
		if progress := fmt.Sprintf("waiting for %s: %s", unready[0], unready[0].problem.text); progress != r.progress {
			r.progress = progress
			r.Log.Info(progress)
		}
	}
	return nil
}
