package cli

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/legacy"
	"github.com/kubetest/kubetest/kubetest/internal/steps"
	"github.com/kubetest/kubetest/kubetest/internal/tester"
)

// rerunCommands spell the run again, without what selects tests or publishes results. kept are its clusters, if it had such.
func rerunCommands(program string, f *runFlags, j job.Job, kept []ledger.Record) job.Rerun {
	if program = portable(program); filepath.IsAbs(program) {
		program = filepath.Base(program)
	}
	dropped := []string{
		"specs-file", "shard", "timings", "rerun-failed", "clusters", "matrix", "matrix-parallel",
		"dump", "upload", "stage", "publish", "output", "config", "profile", "stage-suffix", "no-allow-dup",
	}
	// A script's tests are repeated whole.
	whole := f.scripted && len(steps.Sources(j)) == 0
	if !whole {
		dropped = append(dropped, "focus", "skip", "label-filter")
	}
	if f.up {
		dropped = append(dropped, "save")
	}
	spell := func(without ...string) []string {
		return slices.Concat([]string{program}, f.spellFile(dropped), f.spell(slices.Concat(dropped, without), whole))
	}
	if f.scripted || j.Clusters.Origin == job.Attached {
		if f.up {
			return job.Rerun{Anywhere: spell("cluster")}
		}
		return job.Rerun{Anywhere: spell()}
	}

	phases, shape := []string{"up", "test", "down", "cluster"}, []string{"deployment", "nodes", "kubemark-nodes", "option", "extract", "build"}
	test := []string{"--test"}
	if !f.test {
		test = nil // it would add the old kubetest's suite to a command
	}
	rerun := job.Rerun{Anywhere: slices.Concat(spell(phases...), []string{"--up"}, test, []string{"--down"})}
	if len(kept) > 0 {
		rerun.Anywhere = slices.Concat(spell(slices.Concat(phases, shape)...), spellCluster(f, j, kept[0]), []string{"--up"}, test, []string{"--down"})
	}
	if f.upgrade == "" { // else the cluster has moved on
		rerun.Kept = append(spell(slices.Concat(phases, shape, []string{"spare", "keep-on-failure", "ttl", "check-leaked-resources"})...), "--test")
	}
	return rerun
}

// spellFile names the file if it has steps, which no flag stands for, and then undoes its settings that are dropped.
func (f *runFlags) spellFile(dropped []string) []string {
	if f.file.path == "" {
		return nil
	}
	if len(f.file.steps) == 0 { // its values are spelled out
		return []string{"--config=" + noConfig}
	}
	words := []string{"--config=" + portable(f.file.path)}
	if f.file.profile != "" {
		words = append(words, "--profile="+f.file.profile)
	}
	for _, name := range []string{"shard", "specs-file", "rerun-failed", "matrix", "upload", "publish"} {
		if f.says(name) && slices.Contains(dropped, name) {
			words = append(words, "--"+name+"=")
		}
	}
	return words
}

// spell returns the flags that are set, with the paths inside the project relative.
func (f *runFlags) spell(dropped []string, whole bool) (words []string) {
	f.set.Visit(func(flag *pflag.Flag) {
		if slices.Contains(dropped, flag.Name) || legacy.IsAlias(flag) || len(f.file.steps) > 0 && !f.typed[flag.Name] {
			return
		}
		values := []string{flag.Value.String()}
		if list, ok := flag.Value.(pflag.SliceValue); ok {
			values = list.GetSlice()
		}
		if flag.Name == "test_args" && !whole {
			_, rest, _ := tester.SplitArgs(tester.Selection{}, f.suiteArgs())
			values = slices.DeleteFunc([]string{strings.Join(rest, " ")}, func(s string) bool { return s == "" })
		}
		for _, value := range values {
			if key, path, _ := strings.Cut(value, "="); flag.Name == "image" || flag.Name == "option" {
				value = key + "=" + portable(path)
			} else if !strings.HasSuffix(flag.Name, "args") {
				value = portable(value)
			}
			if value != "" && value == flag.NoOptDefVal {
				words = append(words, "--"+flag.Name)
			} else {
				words = append(words, "--"+flag.Name+"="+value)
			}
		}
	})
	for i, word := range f.command { // a selection is appended to the line, so -- cannot be used
		if i == 0 {
			words = append(words, "--test-cmd="+portable(word))
		} else {
			words = append(words, "--test-cmd-args="+word)
		}
	}
	return words
}

// spellCluster returns the flags that make a cluster like a kept one.
func spellCluster(f *runFlags, j job.Job, record ledger.Record) []string {
	words := []string{"--deployment=" + record.Ref.Deployment}
	if r := record.Release; r.Chosen && cmp.Or(r.Path, r.Version) != "" {
		words = append(words, "--extract="+portable(cmp.Or(r.Path, r.Version)))
	}
	if spec := record.Spec; spec.Nodes > 0 || spec.NoNodes {
		words = append(words, "--nodes="+strconv.Itoa(spec.Nodes))
	}
	options, defaults := deployers.Options{}, deployers.Options{}.WithDefaults(j.Clusters.Deployer.Options)
	maps.Copy(options, record.Ref.Options)
	maps.Copy(options, j.Clusters.Options)
	for _, key := range slices.Sorted(maps.Keys(options)) {
		if options[key] != defaults[key] {
			words = append(words, "--option="+key+"="+portable(options[key]))
		}
	}
	if len(f.file.steps) > 0 {
		return words
	}
	for _, source := range j.Images {
		if len(f.images) == 0 {
			words = append(words, strings.TrimSuffix("--image="+source.Name+"="+portable(source.Path)+":"+source.Target, ":"))
		}
	}
	for _, s := range j.SetUp {
		if apply, ok := s.Action.(*steps.Apply); ok && len(f.apply) == 0 {
			words = append(words, "--apply="+apply.Path)
		}
	}
	var addons []string
	for _, addon := range record.Addons {
		addons = append(addons, addon.Name)
	}
	if len(addons) > 0 && !f.set.Changed("addons") && !j.Clusters.AutoAddons {
		words = append(words, "--addons="+strings.Join(addons, ","))
	}
	return words
}
