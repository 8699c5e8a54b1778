package resolve

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// rerun spells the document again, without what selects tests or publishes results. kept are the job's clusters, if it had such.
func (r *resolver) rerun(asGiven *config.Document, kept []ledger.Record) job.Rerun {
	if r.dialect.Rerun != nil {
		return job.Rerun{Anywhere: r.dialect.Rerun}
	}
	program := config.Portable(r.request.Args[0])
	if filepath.IsAbs(program) {
		program = filepath.Base(program)
	}
	d, file := r.repeatable(asGiven)
	spell := func(d *config.Document, without ...config.Trait) []string {
		return slices.Concat([]string{program}, file, d.Spell(func(e config.Entry) bool { return !e.Is(without...) }))
	}
	if r.job.Clusters.Deployer.FindsCluster || r.job.Clusters.Origin == job.Attached {
		if asGiven.Up.Value {
			d.Cluster, d.Save = config.Setting[string]{}, config.Setting[string]{}
		}
		return job.Rerun{Anywhere: spell(d)}
	}

	var rerun job.Rerun
	phases := []string{"--up", "--test", "--down"}
	if !asGiven.Test.Value {
		phases = []string{"--up", "--down"} // --test would add the old kubetest's suite to a command
	}
	if asGiven.Up.Value {
		d.Save = config.Setting[string]{}
	}
	d.Up, d.Test, d.Down, d.Cluster = config.Setting[bool]{}, config.Setting[bool]{}, config.Setting[bool]{}, config.Setting[string]{}
	if asGiven.Upgrade.Value == "" { // else the cluster has moved on
		rerun.Kept = append(spell(d, config.Shape, config.NewCluster), "--test")
	}
	rerun.Anywhere = slices.Concat(spell(d), phases)
	if len(kept) > 0 {
		like := r.like(kept[0]).Spell(func(config.Entry) bool { return true })
		rerun.Anywhere = slices.Concat(spell(d, config.Shape), like, phases)
	}
	return rerun
}

// repeatable returns a copy of d with the settings that a rerun spells out, and the flags that name its file.
// The file is needed only for its steps, which no flag stands for. Its settings then stay in it, unless they must be undone.
func (r *resolver) repeatable(asGiven *config.Document) (d *config.Document, file []string) {
	d, _ = config.Apply(asGiven)
	needsFile := len(d.Steps.Value) > 0
	switch {
	case needsFile:
		file = []string{"--config=" + config.Portable(d.Config.Value)}
		if d.Profile.Value != "" {
			file = append(file, "--profile="+d.Profile.Value)
		}
	case d.Config.Value != "":
		file = []string{"--config=" + config.NoFile}
	}
	// Tests that kubetest cannot list are repeated whole.
	whole := r.job.Clusters.Deployer.FindsCluster && len(steps.Sources(r.job)) == 0
	for _, e := range d.Entries() {
		if needsFile && e.Is(config.UndoneInRerun) && e.Says() {
			file = append(file, "--"+e.Flag+"=")
		}
		if e.Is(config.NoRerun) || e.Is(config.Filter) && !whole || needsFile && e.Place().Source < config.FromVariable {
			e.Clear(config.Default)
		}
	}
	if _, rest, _ := tester.SplitArgs(tester.Selection{}, suiteArgs(d)); !whole {
		d.TestArgs.Value = slices.DeleteFunc([]string{strings.Join(rest, " ")}, func(args string) bool { return args == "" })
	}
	d.Options.Value = slices.Clone(d.Options.Value)
	for i, pair := range d.Options.Value {
		d.Options.Value[i].Value = config.Portable(cmp.Or(r.job.Clusters.Options[pair.Key], pair.Value))
	}
	if words := d.Command.Value; len(words) > 0 { // a selection is appended to the line, so -- cannot be used
		d.TestCmd.Set(words[0], config.FromFlag)
		d.TestCmdArgs.Set(words[1:], config.FromFlag)
	}
	return d, file
}

// like returns the settings that make a cluster like a kept one, as far as the job's own do not.
func (r *resolver) like(record ledger.Record) *config.Document {
	const from = config.FromFlag
	var d config.Document
	d.Deployment.Set(record.Ref.Deployment, from)
	if release := record.Release; release.Chosen && cmp.Or(release.Path, release.Version) != "" {
		d.Extract.Set([]string{cmp.Or(release.Path, release.Version)}, from)
	}
	if record.Spec.Nodes > 0 || record.Spec.NoNodes {
		d.Nodes.Set(record.Spec.Nodes, from)
	}
	options, defaults := deployers.Options{}, deployers.Options{}.WithDefaults(r.job.Clusters.Deployer.Options)
	maps.Copy(options, record.Ref.Options)
	maps.Copy(options, r.job.Clusters.Options)
	for _, key := range slices.Sorted(maps.Keys(options)) {
		if options[key] != defaults[key] {
			d.Options.Set(append(d.Options.Value, config.Pair{Key: key, Value: config.Portable(options[key])}), from)
		}
	}
	if len(r.Steps.Value) > 0 {
		return &d
	}
	if len(r.Images.Value) == 0 {
		for _, source := range r.job.Images {
			d.Images.Set(append(d.Images.Value, config.Image{Source: source}), config.FromFile)
		}
	}
	for _, s := range r.job.SetUp {
		if apply, ok := s.Action.(*steps.Apply); ok && len(r.Apply.Value) == 0 {
			d.Apply.Set(append(d.Apply.Value, apply.Path), from)
		}
	}
	for _, addon := range record.Addons {
		if !r.Addons.Given() && !r.job.Clusters.AutoAddons {
			d.Addons.Set(append(d.Addons.Value, addon.Name), from)
		}
	}
	return &d
}
