package cli

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cli/settings"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/image"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

// images reads NAME=SOURCE settings, of which the last for a name counts.
func images(given []string, p *problems) (sources []image.Source) {
	for _, setting := range given {
		name, from, _ := strings.Cut(setting, "=")
		source, err := image.Parse(name, from)
		if p.add(err); err == nil {
			source.Path = absolute(source.Path)
			sources = append(slices.DeleteFunc(sources, func(earlier image.Source) bool { return earlier.Name == name }), source)
		}
	}
	return sources
}

// checkImages refuses images that cannot be built or cannot reach the cluster, and tells the deployer of the rest.
func checkImages(j *job.Job, p *problems) {
	j.Clusters.Spec.Images = nil
	for _, source := range j.Images {
		p.add(source.Check(""))
		j.Clusters.Spec.Images = append(j.Clusters.Spec.Images, source.Name)
	}
	switch deployer := j.Clusters.Deployer; {
	case len(j.Images) == 0 || deployer.New == nil:
	case j.Registry != "":
		p.add(image.CheckRegistry(j.Registry))
	case !cluster.Can[deployers.ImageLoader](deployer, j.Clusters.Options):
		p.add(steps.NeedsRegistry(deployer.Name))
	}
}

// recordSetUp returns a job's set-up in the form of the file, whole in itself, for its clusters' records.
func recordSetUp(j job.Job, p *problems) string {
	setUp := settings.SetUp{Env: j.Env, Registry: j.Registry}
	for _, source := range j.Images {
		setUp.Images = append(setUp.Images, strings.TrimSuffix(source.Name+"="+source.Path+":"+source.Target, ":"))
	}
	for _, s := range j.SetUp {
		if steps.IsKind(s.Action) {
			s.Dir = absolute(s.Dir)
			setUp.Steps = append(setUp.Steps, settings.Step(s))
		}
	}
	if len(setUp.Images)+len(setUp.Steps) == 0 {
		return ""
	}
	text, err := yaml.Marshal(setUp)
	p.add(err)
	return string(text)
}

// inheritSetUp gives a job the images and the set-up steps of a kept cluster, where it has none
// of its own. Those steps bring their variables, and come ahead of any that --apply adds.
func inheritSetUp(record ledger.Record, j *job.Job, p *problems) {
	file, faults := settings.Parse("the set-up of cluster "+record.Ref.Name, strings.NewReader(record.SetUp), fileKeys())
	if p.add(faults...); len(faults) > 0 {
		return
	}
	layers, _ := file.Layers("") // only a profile can be missing
	ownSteps := slices.ContainsFunc(j.SetUp, func(s job.Step) bool { return s.Origin != "" })
	for _, s := range slices.Concat(layers...) {
		switch {
		case s.Flag == "image" && len(j.Images) == 0:
			j.Images = images(s.Values, p)
		case s.Flag == "image-registry":
			j.Registry = cmp.Or(j.Registry, s.Values[0])
		case s.Flag == "env" && !ownSteps:
			j.Env = slices.Concat(slices.DeleteFunc(s.Values, func(entry string) bool { return slices.Contains(j.Env, entry) }), j.Env)
		case s.Flag == settings.StepsKey && !ownSteps:
			again := func(recorded job.Step) bool {
				return slices.ContainsFunc(j.SetUp, func(added job.Step) bool { return added.Name == recorded.Name })
			}
			j.SetUp, j.Inherited = slices.Concat(slices.DeleteFunc(s.Steps, again), j.SetUp), true
		}
	}
}
