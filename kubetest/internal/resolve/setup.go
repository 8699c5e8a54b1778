package resolve

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/image"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
)

func sources(images config.Images) (all []image.Source) {
	for _, one := range images {
		all = append(all, one.Source.MapPaths(config.Absolute))
	}
	return all
}

// checkImages refuses images that cannot be built or cannot reach the cluster, and tells the deployer of the rest.
func (r *resolver) checkImages() {
	j := &r.job
	j.Clusters.Spec.Images = nil
	for _, source := range j.Images {
		r.problems.Add(source.Check(""))
		j.Clusters.Spec.Images = append(j.Clusters.Spec.Images, source.Name)
	}
	switch deployer := j.Clusters.Deployer; {
	case len(j.Images) == 0 || deployer.New == nil:
	case j.Registry != "":
		r.problems.Add(image.CheckRegistry(j.Registry))
	case !cluster.Can[deployers.ImageLoader](deployer, j.Clusters.Options):
		r.problems.Add(steps.NeedsRegistry(deployer.Name))
	}
}

// setUpDocument returns the job's set-up as a document that is whole in itself.
func setUpDocument(j job.Job) *config.Document {
	var d config.Document
	for _, entry := range j.Env {
		key, value, _ := strings.Cut(entry, "=")
		d.Env.Set(append(d.Env.Value, config.Pair{Key: key, Value: value}), config.FromFile)
	}
	for _, source := range j.Images {
		d.Images.Set(append(d.Images.Value, config.Image{Source: source}), config.FromFile)
	}
	for _, s := range j.SetUp {
		if steps.IsKind(s.Action) {
			s.Dir = config.Absolute(s.Dir)
			d.Steps.Set(append(d.Steps.Value, s), config.FromFile)
		}
	}
	d.Registry.Set(j.Registry, config.FromFile)
	return &d
}

// recordSetUp gives the job's clusters the document that their records keep.
func (r *resolver) recordSetUp() {
	if d := setUpDocument(r.job); d.Images.Says() || d.Steps.Says() {
		text, err := yaml.Marshal(d)
		r.problems.Add(err)
		r.job.Clusters.SetUp = string(text)
	}
}

// inheritSetUp gives the job the images and the set-up steps of a kept cluster, where it has none
// of its own. Those steps bring their variables, and come ahead of any that --apply adds.
func (r *resolver) inheritSetUp(record ledger.Record) {
	file, err := new(config.Document).ParseFile("the set-up of cluster "+record.Ref.Name, "", strings.NewReader(record.SetUp))
	if err != nil {
		r.problems.Add(err)
		return
	}
	layers, _ := file.Layers("") // only a profile can be missing
	recorded, err := config.Apply(layers...)
	r.problems.Add(err)
	j := &r.job
	if len(j.Images) == 0 {
		j.Images = sources(recorded.Images.Value)
	}
	j.Registry = cmp.Or(j.Registry, recorded.Registry.Value)
	if slices.ContainsFunc(j.SetUp, func(s job.Step) bool { return s.Origin != "" }) {
		return
	}
	j.Env = slices.Concat(slices.DeleteFunc(recorded.Env.Value.Strings(), func(entry string) bool { return slices.Contains(j.Env, entry) }), j.Env)
	again := func(s job.Step) bool {
		return slices.ContainsFunc(j.SetUp, func(added job.Step) bool { return added.Name == s.Name })
	}
	j.SetUp, j.Inherited = slices.Concat(slices.DeleteFunc(recorded.Steps.Value, again), j.SetUp), recorded.Steps.Says()
}
