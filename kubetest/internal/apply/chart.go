package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/kubetest/internal/helm"
)

// Chart is what a step installs in place of a Path.
type Chart struct {
	helm.Chart
	Release string
	Values  helm.Values
}

// installation is one chart on its way to being a release.
type installation struct {
	*session
	step    Step
	chart   Chart
	program helm.Program
	release helm.Release
	archive string
	// inputs is the digest of the chart's files and values.
	inputs string
}

func (s *session) helmAt(path string) helm.Program {
	return helm.Program{Path: path, Kubeconfig: s.Kubeconfig, Env: s.Env, Output: s.Output}
}

func (c Cluster) newInstallation(ctx context.Context, step Step, chart Chart) (*installation, error) {
	s, err := c.connect()
	if err != nil {
		return nil, err
	}
	path, err := helm.Find(c.Env)
	if err != nil {
		return nil, events.Classify(events.Usage, err)
	}
	in := &installation{session: s, step: step, chart: chart, program: s.helmAt(path)}
	in.release = helm.Release{Namespace: cmp.Or(step.Namespace, s.server.Namespace), Name: chart.Release}
	var files string
	packer := helm.Packer{Program: in.program, Dir: filepath.Join(c.StateDir, "charts")}
	if in.archive, files, err = packer.Pack(ctx, chart.Chart); err != nil {
		return nil, chartFault(ctx, err)
	}
	parts := []string{files, digest(chart.Values.Set)}
	for _, file := range chart.Values.Files {
		values, err := os.ReadFile(file)
		if isURL(file) {
			values, err = s.readSource(ctx, file)
		}
		if err != nil {
			return nil, chartFault(ctx, err)
		}
		parts = append(parts, digest(values))
	}
	in.inputs = digest(parts)
	return in, nil
}

func chartFault(ctx context.Context, err error) error {
	return cmp.Or(context.Cause(ctx), events.Classify(events.ClassOf(err, events.TestFailure), err))
}

// ChartDigest changes when a chart's files, dependencies or values do.
func (c Cluster) ChartDigest(ctx context.Context, chart Chart) (string, error) {
	in, err := c.newInstallation(ctx, Step{}, chart)
	if err != nil {
		return "", err
	}
	return in.inputs, nil
}

// Install installs a chart, or upgrades the release of an earlier step, and returns when all is ready. A step
// that has been begun before is undone first. Ownership, readiness and failures are as for Apply.
func (c Cluster) Install(ctx context.Context, step Step, chart Chart) error {
	ctx = kube.Quiet(ctx)
	deadline := time.Now().Add(step.Timeout)
	in, err := c.newInstallation(ctx, step, chart)
	if err != nil {
		return err
	}
	known, err := in.store.load()
	if err != nil {
		return err
	}
	upgrades := slices.ContainsFunc(known.Releases, func(e releaseEntry) bool { return e.Release == in.release && e.Step != step.Name })
	crds, objects, err := in.render(ctx, upgrades)
	if err != nil {
		return chartFault(ctx, err)
	}

	// What Helm would neither remove nor put back is ours to apply.
	ground := in.newRollout(step)
	ground.ofChart, ground.items, ground.deadline = true, newItems(crds, ensured), deadline
	ground.addContainers(ctx)
	if err := ground.begin(ctx); err != nil {
		return err
	}
	release := in.newRollout(step)
	release.items, release.deadline = newItems(objects, watched), deadline
	release.locate(ctx, release.items)
	entry, lock, err := in.claim(ctx, ground, release, upgrades)
	if err != nil {
		return err
	}
	if err := in.store.update(func(known *record) { known.Releases = append(known.Releases, entry) }); err != nil {
		return err
	}
	if err := ground.run(ctx); err != nil {
		return err
	}
	if !entry.Adopted {
		release.release = in.release.String()
	}
	release.locate(ctx, release.items)
	if err := release.recordIntent(release.items); err != nil {
		return err
	}
	if lock != nil && lock.shared {
		err = in.awaitOtherRun(ctx, deadline)
	} else {
		err = in.runHelm(ctx, release, deadline)
	}
	if err != nil {
		return err
	}
	return in.await(ctx, release)
}

// render returns the CRDs of the chart's directories called crds, and all else but its tests.
func (in *installation) render(ctx context.Context, upgrade bool) (crds, objects []*object, err error) {
	how := helm.Rendering{Upgrade: upgrade, CRDs: true}
	if how.KubeVersion, err = kube.Version(ctx, in.Kubeconfig); err != nil {
		return nil, nil, events.Classify(events.Infrastructure, err)
	}
	_, lists, _ := in.server.ServerGroupsAndResourcesWithContext(ctx) // Helm too goes on with the groups that answer
	for _, list := range lists {
		how.APIVersions = append(how.APIVersions, list.GroupVersion)
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") {
				how.APIVersions = append(how.APIVersions, list.GroupVersion+"/"+resource.Kind)
			}
		}
	}
	template := func() ([]*object, error) {
		return in.decodeRendered(in.program.Template(ctx, in.release, in.archive, in.chart.Values, how))
	}
	all, err := template()
	if err != nil || !slices.ContainsFunc(all, func(o *object) bool { return addressOf(o).groupKind() == crdKind }) {
		return nil, all, err
	}
	how.CRDs = false
	if objects, err = template(); err != nil {
		return nil, nil, err
	}
	return all[:max(0, len(all)-len(objects))], objects, nil // Helm prints them first
}

// sourceComment is how Helm names the chart's file before each part of what it prints.
var sourceComment = regexp.MustCompile(`(?m)^---\n# Source: `)

func (s *session) decodeRendered(rendered []byte, err error) (objects []*object, _ error) {
	if err != nil {
		return nil, err
	}
	for _, part := range sourceComment.Split("\n"+string(rendered), -1) {
		file, content, _ := strings.Cut(part, "\n")
		own, err := decode([]byte(content))
		if err != nil {
			return nil, fmt.Errorf("what the chart renders from %s: %w", cmp.Or(file, "its files"), err)
		}
		objects = append(objects, own...)
	}
	s.redactSecrets(objects)
	return objects, nil
}

// runHelm looks at the chart's hooks meanwhile, since Helm says of one that cannot start only that its time is up.
func (in *installation) runHelm(ctx context.Context, release *rollout, deadline time.Time) error {
	hooks := in.newRollout(in.step)
	hooks.step.NoWait = false
	hooks.items = release.filter(func(it *item) bool { return it.runsOnce() && it.located && len(hookEvents(it.manifest)) > 0 })
	running, stop := context.WithCancel(ctx)
	defer stop()
	ended := make(chan error, 1)
	go func() {
		ended <- in.program.Install(running, in.release, in.archive, in.chart.Values, in.description(), time.Until(deadline))
		stop()
	}()
	look := func(ctx context.Context) {
		each(ctx, hooks.items, func(it *item) *problem {
			it.live = nil // Helm deletes hooks and makes them anew
			return hooks.readiness(ctx, it)
		})
	}
	// A hook that has ended may be an earlier revision's, and is Helm's to judge.
	hopeless := func(it *item) bool { return it.has(final) && it.problem.pod != nil && !kube.PodEnded(it.problem.pod) }
	gaveUp := poll(running, func(ctx context.Context) (bool, error) {
		look(ctx)
		hooks.showProgress()
		return slices.ContainsFunc(hooks.items, hopeless), nil
	}) == nil
	stop()
	err := <-ended
	switch {
	case gaveUp:
		return hooks.explain(ctx, "a hook cannot run: ", hooks.filter(hopeless))
	case err == nil || ctx.Err() != nil:
		return cmp.Or(context.Cause(ctx), err)
	}
	look(ctx)
	if len(hooks.unready()) > 0 {
		return errors.Join(hooks.explain(ctx, "a hook failed: ", hooks.unready()), err)
	}
	return chartFault(ctx, err)
}

func (in *installation) description() string { return "kubetest " + in.inputs }

// awaitOtherRun waits for the run that has claimed the release, with the same inputs, to install it.
func (in *installation) awaitOtherRun(ctx context.Context, deadline time.Time) error {
	in.Log.Info("waiting for another run to install the release " + in.release.String())
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	var latest helm.Revision
	err := kube.Until(ctx, "another run to install the release "+in.release.String(), func(ctx context.Context) (err error) {
		latest, err = in.program.Latest(ctx, in.release)
		if err == nil && latest.Status != "failed" && (latest.Status != "deployed" || latest.Description != in.description()) {
			err = fmt.Errorf("it is %s", cmp.Or(latest.Status, "missing"))
		}
		return err
	})
	if err == nil && latest.Status == "failed" {
		err = fmt.Errorf("another run has failed to install the release %s: %s", in.release, latest.Description)
	}
	return events.Classify(events.TestFailure, err)
}

// await records and waits for what Helm has really made, which differs from what was rendered if the chart draws random values.
func (in *installation) await(ctx context.Context, rendered *rollout) error {
	objects, err := in.decodeRendered(in.program.Manifest(ctx, in.release))
	if err != nil {
		return chartFault(ctx, err)
	}
	hooks, err := in.decodeRendered(in.program.Hooks(ctx, in.release))
	if err != nil {
		return chartFault(ctx, err)
	}
	r := in.newRollout(in.step)
	r.release, r.deadline = rendered.release, rendered.deadline
	r.items = newItems(append(objects, slices.DeleteFunc(hooks, isTestHook)...), watched)
	r.locate(ctx, r.items)
	if err := r.recordIntent(r.items); err != nil {
		return err
	}
	made := map[string]bool{}
	for _, it := range r.items {
		made[it.key()] = true
	}
	err = in.store.update(func(known *record) {
		for key, e := range known.Objects {
			if e.Release == in.release.String() {
				e.Superseded = !made[key]
				known.Objects[key] = e
			}
		}
	})
	if err != nil {
		return err
	}
	r.items = r.filter(func(it *item) bool { return len(hookEvents(it.manifest)) == 0 })
	if in.step.NoWait {
		each(ctx, r.items, func(it *item) *problem {
			it.live, _ = r.get(ctx, it.address) // without it, the step is repeated next time
			return it.problem
		})
	}
	return r.run(ctx)
}

func hookEvents(o *object) []string {
	return strings.FieldsFunc(o.GetAnnotations()["helm.sh/hook"], func(r rune) bool { return r == ',' || r == ' ' })
}

func isTestHook(o *object) bool {
	return slices.ContainsFunc(hookEvents(o), func(event string) bool { return event == "test" || event == "test-success" })
}

const (
	releaseNameKey      = "meta.helm.sh/release-name"
	releaseNamespaceKey = "meta.helm.sh/release-namespace"
)

// releaseOf returns the release that Helm has marked an object with.
func releaseOf(o *object) string {
	return helm.Release{Namespace: o.GetAnnotations()[releaseNamespaceKey], Name: o.GetAnnotations()[releaseNameKey]}.String()
}
