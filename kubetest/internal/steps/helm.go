package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubetest/kubetest/kubetest/internal/apply"
	"github.com/kubetest/kubetest/kubetest/internal/helm"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
	"github.com/kubetest/kubetest/kubetest/internal/variables"
)

// Helm installs a chart, or upgrades the release of an earlier step, and waits until its objects are ready.
type Helm struct {
	Chart     string            `yaml:"helm" help:"a chart: a path, a URL, an oci:// address, REPOSITORY/NAME, or a name in repo"`
	Repo      string            `yaml:"repo,omitempty" help:"the URL of the chart's repository"`
	Version   string            `yaml:"version,omitempty" help:"the version of a chart that is downloaded, or a range"`
	Release   string            `yaml:"release,omitempty" help:"the release's name; the default is the last part of the chart's"`
	Namespace string            `yaml:"namespace,omitempty" help:"the release's namespace; it is made if it is missing"`
	Values    []string          `yaml:"values,omitempty" help:"files of values, of which the later win"`
	Set       map[string]string `yaml:"set,omitempty" help:"single values, as for helm's --set"`
	Wait      *bool             `yaml:"wait,omitempty" help:"false ends the step when its objects are accepted, not when they are ready"`
	Adopt     bool              `yaml:"adopt,omitempty" help:"allow changes to others' objects, and put the old values back at the end"`
}

func (a *Helm) Title() string { return "helm " + a.Chart }
func (a *Helm) IsTest() bool  { return false }

func (a *Helm) Check(j job.Job, s job.Step) error {
	if a.Chart == "" {
		return errors.New("it names no chart; give a directory, REPOSITORY/NAME or an oci:// address")
	}
	chart := a.chart(s.Dir, variables.Set(nil).With(slices.Concat(j.Env, s.Env)...))
	err := checkNamespace(a.Namespace)
	if !strings.Contains(chart.Release, "$(") {
		err = errors.Join(err, checkRelease(chart.Release))
	}
	if err != nil || mayBeMade(j, s) {
		return err
	}
	for _, file := range append(chart.Values.Files, chart.Ref) {
		if _, missing := os.Stat(file); filepath.IsAbs(file) && !strings.Contains(file, "$(") {
			err = errors.Join(err, missing)
		}
	}
	_, missing := helm.Find(slices.Concat(j.Env, s.Env))
	return errors.Join(err, missing)
}

func checkRelease(name string) error {
	const longest = 53
	if len(name) > longest || len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%q cannot be a release's name; give one of up to %d lower-case letters, digits and dashes", name, longest)
	}
	return nil
}

// chart replaces the variables, and makes the paths absolute.
func (a *Helm) chart(dir string, known variables.Set) apply.Chart {
	absolute := func(name string) string {
		if filepath.IsAbs(name) || strings.Contains(name, "://") {
			return name
		}
		name, _ = filepath.Abs(filepath.Join(dir, name)) // without a working directory, the job could not have been read
		return name
	}
	chart := apply.Chart{Chart: helm.Chart{Ref: known.Expand(a.Chart), Repo: known.Expand(a.Repo), Version: known.Expand(a.Version)}}
	_, missing := os.Stat(absolute(chart.Ref))
	inRepository := strings.Count(chart.Ref, "/") == 1 && !strings.HasPrefix(chart.Ref, ".") && missing != nil
	if chart.Repo == "" && !inRepository {
		chart.Ref = absolute(chart.Ref)
	}
	chart.Release = cmp.Or(known.Expand(a.Release), releaseName(chart.Ref))
	for _, file := range known.ExpandAll(a.Values) {
		chart.Values.Files = append(chart.Values.Files, absolute(file))
	}
	chart.Values.Set = map[string]string{}
	for key, value := range a.Set {
		chart.Values.Set[key] = known.Expand(value)
	}
	return chart
}

// releaseName is a chart's name without its version, so that two versions of it make one release.
func releaseName(ref string) string {
	name, _, _ := strings.Cut(path.Base(filepath.ToSlash(ref)), ":")
	name, _, _ = strings.Cut(name, "@")
	if packed, isPacked := strings.CutSuffix(name, ".tgz"); isPacked {
		name, _, _ = strings.Cut(packed, ".")
		name = name[:max(0, strings.LastIndex(name, "-"))]
	}
	return strings.ToLower(strings.ReplaceAll(name, "_", "-"))
}

func (a *Helm) On(site *Site, s job.Step) runner.Runnable {
	step := site.applyStep(s, a.Namespace, a.Wait, a.Adopt)
	return site.changeObjects(step, "install the chart "+a.Chart, func(ctx context.Context, t runner.Task) error {
		to, known, err := site.helmApplier(t, s)
		if err != nil {
			return err
		}
		return to.Install(ctx, step, a.chart(s.Dir, known))
	})
}

// Digest changes when the chart's files, dependencies or values do.
func (a *Helm) Digest(ctx context.Context, t runner.Task, site *Site, s job.Step) (string, error) {
	to, known, err := site.helmApplier(t, s)
	if err != nil {
		return "", err
	}
	return to.ChartDigest(ctx, a.chart(s.Dir, known))
}

// Drift says what has become of the release's objects, unless they are as the step left them.
func (a *Helm) Drift(ctx context.Context, t runner.Task, site *Site, s job.Step) (string, error) {
	return site.applier(t).Drift(ctx, s.Name)
}

func (site *Site) helmApplier(t runner.Task, s job.Step) (apply.Cluster, variables.Set, error) {
	to := site.applier(t)
	images, err := imageVariables(site)
	known := site.Variables(to.Kubeconfig, s.Env, images...)
	to.Env = slices.Concat(t.Env, known)
	return to, known, err
}
