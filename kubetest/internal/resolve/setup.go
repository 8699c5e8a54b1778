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
		if j.Tests.Cover {
			r.notice("--cover does not cover the pods of images that are pushed to a registry")
		}
	case !cluster.Can[deployers.ImageLoader](deployer, j.Clusters.Options):
		r.problems.Add(steps.NeedsRegistry(deployer.Name))
	}
}

// setUp is what one source says of a cluster's set-up: the file, or the flags of one command.
type setUp struct {
	env      []string
	images   []image.Source
	registry string
	simulate deployers.Simulation
	steps    []job.Step
}

// over returns the set-up with its settings on top of another's, and its steps after the other's.
func (s setUp) over(below setUp) setUp {
	if s.simulate.IsZero() {
		s.simulate = below.simulate
	}
	s.registry = cmp.Or(s.registry, below.registry)
	s.env = replacing(below.env, s.env, func(entry string) string { return strings.SplitN(entry, "=", 2)[0] })
	s.images = replacing(below.images, s.images, func(source image.Source) string { return source.Name })
	s.steps = replacing(below.steps, s.steps, func(step job.Step) string { return step.Name })
	return s
}

// replacing returns the items of below whose key none of above has, and then those of above.
func replacing[T any](below, above []T, key func(T) string) []T {
	taken := map[string]bool{}
	for _, item := range above {
		taken[key(item)] = true
	}
	return append(slices.DeleteFunc(slices.Clone(below), func(item T) bool { return taken[key(item)] }), above...)
}

// givenSetUp divides the job's set-up into what the file gives, and what this command does.
func (r *resolver) givenSetUp() (file, typed setUp) {
	from := func(at config.Place) *setUp {
		if typedNow(at) {
			return &typed
		}
		return &file
	}
	for _, pair := range r.Env.Value {
		to := from(pair.Place)
		to.env = append(to.env, pair.Key+"="+pair.Value)
	}
	for _, one := range r.Images.Value {
		to := from(one.At)
		to.images = append(to.images, sources(config.Images{one})...)
	}
	for _, s := range r.job.SetUp {
		to := &file
		if s.Origin == "" && steps.IsKind(s.Action) {
			to = from(r.Apply.Place)
		}
		to.steps = append(to.steps, s)
	}
	from(r.Registry.Place).registry, from(r.Simulate.Place).simulate = r.Registry.Value, r.Simulate.Value
	return file, typed
}

// write returns a set-up as a document that is whole in itself.
func (r *resolver) write(s setUp) string {
	var d config.Document
	for _, entry := range s.env {
		key, value, _ := strings.Cut(entry, "=")
		d.Env.Set(append(d.Env.Value, config.Pair{Key: key, Value: value}), config.FromFile)
	}
	for _, source := range s.images {
		d.Images.Set(append(d.Images.Value, config.Image{Source: source}), config.FromFile)
	}
	for _, step := range s.steps {
		if steps.IsKind(step.Action) {
			step.Dir = config.Absolute(step.Dir)
			d.Steps.Set(append(d.Steps.Value, step), config.FromFile)
		}
	}
	d.Registry.Set(s.registry, config.FromFile)
	d.Simulate.Set(s.simulate, config.FromFile)
	text, err := yaml.Marshal(&d)
	r.problems.Add(err)
	return strings.TrimPrefix(string(text), "{}\n")
}

// read is the inverse of write.
func (r *resolver) read(cluster, text string) setUp {
	file, err := new(config.Document).ParseFile("the set-up of cluster "+cluster, "", strings.NewReader(text))
	if err != nil {
		r.problems.Add(err)
		return setUp{}
	}
	layers, _ := file.Layers("") // only a profile can be missing
	d, err := config.Apply(layers...)
	r.problems.Add(err)
	return setUp{d.Env.Value.Strings(), sources(d.Images.Value), d.Registry.Value, d.Simulate.Value, d.Steps.Value}
}

// recordSetUp gives the job's new clusters what their records keep of it.
func (r *resolver) recordSetUp() {
	file, typed := r.givenSetUp()
	isOurs := func(s job.Step) bool { return steps.IsKind(s.Action) }
	if len(r.job.Images) == 0 && !slices.ContainsFunc(r.job.SetUp, isOurs) {
		file.env, typed.env = nil, nil // they were for this command's tests
	}
	made := &ledger.Provenance{File: r.Config.Value, Profile: r.Profile.Value, TypedSetUp: r.write(typed)}
	made.FromFile, made.Typed = r.shapeKeys()
	r.job.Clusters.SetUp, r.job.Clusters.Provenance = r.write(file), made
}

// inheritSetUp gives the job on a kept cluster the set-up that a new one would get: the file's, beneath
// the flags that the cluster was made with, beneath those of this command, which the record does not keep.
// If the cluster came from another file, what it had from that one stands in for what the job lacks.
func (r *resolver) inheritSetUp(record ledger.Record) {
	j, v, name := &r.job, r.view(record), record.Ref.Name
	file, typed := r.givenSetUp()
	if !v.sameFile {
		recorded := r.read(name, record.SetUp)
		if record.Provenance == nil {
			recorded.simulate = record.Spec.Simulate
		}
		if len(file.images) > 0 {
			recorded.images = nil
		}
		if slices.ContainsFunc(file.steps, func(s job.Step) bool { return steps.IsKind(s.Action) }) {
			recorded.steps, recorded.env = nil, nil
		}
		file = file.over(recorded)
	}
	all := typed.over(r.read(name, v.made.TypedSetUp).over(file))
	if r.Simulate.Given() && typedNow(r.Simulate.Place) {
		all.simulate = r.Simulate.Value // even none
	}
	j.Env, j.Images, j.Registry, j.SetUp, j.Clusters.Spec.Simulate = all.env, all.images, all.registry, all.steps, all.simulate

	// The record follows its own file, and a new cluster whichever it is made from.
	follows := v.sameFile && v.made.Profile == r.Profile.Value
	if follows || j.Clusters.Origin == job.Replaced && r.Config.Value != "" && (v.made.Profile == "" || r.Profile.Value != "") {
		made := v.made
		made.File, made.Profile = r.Config.Value, r.Profile.Value
		made.FromFile, _ = r.shapeKeys()
		made.FromFile = slices.DeleteFunc(made.FromFile, func(key string) bool { return slices.Contains(made.Typed, key) })
		j.Clusters.SetUp, j.Clusters.Provenance = r.write(file), &made
	}
}
