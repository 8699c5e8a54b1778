package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/kubetest/internal/apply"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

// Apply creates or updates objects, and waits until they are ready.
type Apply struct {
	Path      string `yaml:"apply" help:"a file, a directory, a kustomization or a URL to apply"`
	Namespace string `yaml:"namespace,omitempty" help:"the namespace of objects that name none; it is made if it is missing"`
	Wait      *bool  `yaml:"wait,omitempty" help:"false ends the step when its objects are accepted, and not when they are ready"`
	Adopt     bool   `yaml:"adopt,omitempty" help:"allow changes to objects that are not ours, and put the old values back at the end"`
}

func (a *Apply) Title() string { return "apply " + a.Path }
func (a *Apply) IsTest() bool  { return false }

func (a *Apply) Check(j job.Job, s job.Step) error {
	if a.Path == "" {
		return errors.New("it names nothing; give a file, a directory or a URL")
	}
	if err := checkNamespace(a.Namespace); err != nil || mayBeMade(j, s) {
		return err
	}
	return apply.Check(s.Dir, a.Path)
}

func checkNamespace(name string) error {
	if faults := validation.IsDNS1123Label(name); name != "" && len(faults) > 0 {
		return fmt.Errorf("%q cannot be a namespace; use up to 63 lower-case letters, digits and dashes", name)
	}
	return nil
}

func (a *Apply) On(site *Site, s job.Step) runner.Runnable {
	step := site.applyStep(s, a.Namespace, a.Wait, a.Adopt)
	step.Path = a.Path
	return site.changeObjects(step, "apply "+a.Path, func(ctx context.Context, t runner.Task) error {
		return a.applier(ctx, t, site, s).Apply(ctx, step)
	})
}

// Digest changes when the rendered objects do.
func (a *Apply) Digest(ctx context.Context, t runner.Task, site *Site, s job.Step) (string, error) {
	return a.applier(ctx, t, site, s).Digest(ctx, a.Path)
}

// Drift says what has become of the step's objects, unless they are as it left them.
func (a *Apply) Drift(ctx context.Context, t runner.Task, site *Site, s job.Step) (string, error) {
	return site.applier(t).Drift(ctx, s.Name)
}

func (a *Apply) applier(ctx context.Context, t runner.Task, site *Site, s job.Step) apply.Cluster {
	to := site.applier(t)
	to.Env, to.Dir = slices.Concat(to.Env, s.Env), s.Dir
	to.Rewrite = func(ctx context.Context, objects []*unstructured.Unstructured) error {
		return site.images.rewrite(ctx, t, site, s.Dir, objects)
	}
	if apply.NeedsKubectl(s.Dir, a.Path) {
		to.Kubectl = site.FindKubectl(ctx, t, true)
	}
	return to
}

// readManifests finds the errors in files before a cluster is made for them.
func readManifests(j job.Job, sites []*Site) runner.Stage {
	steps := slices.DeleteFunc(j.AllSteps(), func(s job.Step) bool {
		_, applies := s.Action.(*Apply)
		return !applies || mayBeMade(j, s)
	})
	return when(len(steps) > 0 && len(sites) > 0 && j.Clusters.Creates(), runner.Runnable{
		Name: "ReadManifests", Describe: runner.Does("read the manifests, and stop if they are malformed"),
		Run: func(ctx context.Context, t runner.Task) error {
			for _, s := range steps {
				a := s.Action.(*Apply)
				if _, err := a.applier(ctx, t, sites[0], s).Read(ctx, a.Path); err != nil {
					return err
				}
			}
			return nil
		},
	})
}

// applyStep has a limit of its own, and not the runner's, so that the step can say what it was waiting for.
func (site *Site) applyStep(s job.Step, namespace string, wait *bool, adopt bool) apply.Step {
	timeout := cmp.Or(s.Timeout, site.readyTime())
	return apply.Step{Name: s.Name, Namespace: namespace, NoWait: wait != nil && !*wait, Adopt: adopt, Timeout: timeout}
}

// changeObjects returns a step that puts objects on the cluster.
func (site *Site) changeObjects(step apply.Step, does string, run func(context.Context, runner.Task) error) runner.Runnable {
	c := site.Cluster
	if !step.NoWait {
		does += fmt.Sprintf(", and wait up to %v until it is ready", step.Timeout)
	}
	return runner.Runnable{
		Name: step.Name, Describe: runner.Does("%s", does),
		Run: func(ctx context.Context, t runner.Task) error {
			if err := site.noteApplied(ctx); err != nil {
				return err
			}
			ctx, stop := c.Watch(ctx, t)
			defer stop()
			return usersFault(ctx, c, run(ctx, t))
		},
	}
}

// noteApplied comes before any object is sent, so that teardown looks for it.
func (site *Site) noteApplied(ctx context.Context) error {
	c := site.Cluster
	if c.Record().Cluster.NoAPI {
		return errors.New("the " + c.Deployer.Name + " deployer has no API server to apply to; use local or kind")
	}
	return c.Amend(ctx, func(record *ledger.Record) { record.Applied = true })
}

// readyTime is how long objects may take to become ready.
func (site *Site) readyTime() time.Duration {
	return cmp.Or(site.Cluster.Deployer.ReadyTime, 5*time.Minute)
}

func (site *Site) applier(t runner.Task) apply.Cluster {
	ref := site.Cluster.Ref()
	return apply.Cluster{
		Kubeconfig: ref.Kubeconfig(), StateDir: ref.StateDir, ID: ref.ID, Shared: site.isShared(), Addons: site.Cluster.OfferedAddons(),
		Env: slices.Concat(t.Env, site.Env), Log: t.Log, Output: t.Output, Redact: t.Redact, Images: site.imageNames,
	}
}

// isShared says that somebody else has made the cluster, which outlives the run.
func (site *Site) isShared() bool { return site.Cluster.Ref().Options[cluster.KubeconfigOption] != "" }

// removeApplied takes what the run applied off a cluster that outlives it. On any other, only releases are uninstalled, for their hooks.
func removeApplied(site *Site) runner.Stage {
	c := site.Cluster
	return when(c.Record().Applied && (site.isShared() || apply.HasReleases(c.Ref().StateDir)), runner.Runnable{
		Name: "RemoveApplied", Cluster: c.Name(), Limit: site.Timeouts.ForDown(), Continue: true,
		Run: func(ctx context.Context, t runner.Task) error {
			if site.isShared() {
				return events.Classify(events.Leaked, site.applier(t).RemoveExcept(ctx, nil))
			}
			if err := site.applier(t).Uninstall(ctx); err != nil {
				t.Log.Warn(strings.Replace(err.Error(), " stays: ", " goes with the cluster: ", 1))
			}
			return nil
		},
	})
}

// noteAwaitedAddons says, after a failure, which objects wait for an add-on that the cluster lacks.
func (site *Site) noteAwaitedAddons(ctx context.Context, t runner.Task) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second) // the dump must not wait for a server that is gone
	defer cancel()
	for _, line := range site.applier(t).AwaitedAddons(ctx) {
		t.Log.Warn(line)
	}
}
