package cli

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/internal/suggest"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/job"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/legacy"
)

// runOptions returns a run's --option values, and those that have a flag of their own.
func (a App) runOptions(m cluster.Environment, f *runFlags, j job.Job, kept []ledger.Record, p *problems) deployers.Options {
	clusters, deployer := j.Clusters, j.Clusters.Deployer
	settings, faults := f.old.Options(deployer.Definition, a.getenv)
	p.add(faults...)
	// The file may describe another cluster than the kept one, or one that is only to be removed.
	given, onlyTyped := f.options, len(kept) > 0 && (!j.UsesCluster() || f.deployment != "" && f.deployment != deployer.Name)
	if onlyTyped {
		given = f.typedOptions
	}
	if settings = slices.Concat(given, settings); f.up && f.scripted {
		settings = append(legacy.Placement(a.getenv), settings...)
	}
	shorthand := func(flag, key, value, needs string) {
		if !f.set.Changed(flag) || onlyTyped && !f.typed[flag] {
			return
		}
		if _, ok := findOption(deployer.Options, key); ok {
			settings = append(settings, key+"="+value)
		} else {
			p.addf("--%s needs --deployment=%s", flag, needs)
		}
	}
	shorthand("kubeconfig", "kubeconfig", f.kubeconfig, "existing")
	shorthand("kubemark-nodes", "hollow-nodes", strconv.Itoa(f.hollowNodes), "kubemark")
	options := parseOptions(m, deployer, settings, p)
	if deployer.Name == "bash" && f.set.Changed("kubemark-nodes") && !f.old.Kubemark() {
		p.addf("--kubemark-nodes needs --kubemark, or --deployment=kubemark")
	}
	if deployer.Name == "bash" && f.up && options[cluster.KubeconfigOption] != "" {
		p.addf(`--kubeconfig is for a cluster that the run does not create; "kubetest kubeconfig" gives the path of a new one's`)
	}
	// The old deployments have always tested the user's current cluster, unless they created one.
	if _, takes := findOption(deployer.Options, cluster.KubeconfigOption); takes && f.scripted && !clusters.Recorded() && (!f.up || deployer.Name == "none") {
		options[cluster.KubeconfigOption] = cmp.Or(options[cluster.KubeconfigOption], a.getenv("KUBECONFIG"), filepath.Join(a.getenv("HOME"), ".kube", "config"))
	}

	for _, option := range deployer.Options {
		loaded := option.Key == cluster.KubeconfigOption && j.Release.Load != nil
		if option.Required && options[option.Key] == "" && !loaded && !clusters.Recorded() && len(clusters.Names) > 0 {
			p.addf("--deployment=%s needs --option %s=VALUE: %s", deployer.Name, option.Key, option.Help)
		}
	}
	for _, record := range kept {
		for _, key := range slices.Sorted(maps.Keys(options)) {
			if saved := record.Ref.Options[key]; saved != options[key] && isFixed(m, record, key) {
				p.addf("cluster %s was made with %s=%q, which cannot change; drop the option, or make a new cluster", record.Ref.Name, key, saved)
			}
		}
	}
	return options
}

// isFixed reports whether an option has already shaped a kept cluster.
func isFixed(m cluster.Environment, record ledger.Record, key string) bool {
	for _, addon := range m.Addons {
		if _, ok := findOption(addon.Options, key); ok {
			return slices.ContainsFunc(record.Addons, func(installed ledger.Addon) bool { return installed.Name == addon.Name })
		}
	}
	return !strings.HasPrefix(key, cluster.TimeoutOption)
}

// parseOptions checks KEY=VALUE settings against what the deployer, its add-ons and the suites know.
func parseOptions(m cluster.Environment, deployer cluster.Deployer, settings []string, p *problems) deployers.Options {
	known := knownOptions(m, deployer)
	var keys []string
	for _, option := range known {
		keys = append(keys, option.Key)
	}
	options := deployers.Options{}
	for _, setting := range settings {
		key, value, paired := strings.Cut(setting, "=")
		option, ok := findOption(known, key)
		switch {
		case !paired || key == "":
			p.addf("--option %q: want KEY=VALUE", setting)
		case !ok && (!deployer.OpenOptions || strings.HasPrefix(key, cluster.TimeoutOption)):
			hint := suggest.Hint(key, keys)
			if hint == "" {
				hint = `; see "kubetest help options"`
			}
			p.addf("unknown option %q for the %s deployment%s", key, deployer.Name, hint)
		default:
			if option.Path && value != "" {
				value = absolute(value)
			}
			if option.Check != nil {
				if err := option.Check(value); err != nil {
					p.addf("--option %s: %w", setting, err)
				}
			}
			options[key] = value
		}
	}
	return options
}

func knownOptions(m cluster.Environment, deployer cluster.Deployer) []deployers.Option {
	known := slices.Concat(deployer.Options, timeoutOptions())
	for _, addon := range m.Addons {
		if slices.Contains(addon.Deployments, deployer.Name) {
			known = append(known, addon.Options...)
		}
	}
	return known
}

// allOptions returns the options of every built-in deployment and add-on.
func (a App) allOptions() (all []deployers.Option) {
	for _, definition := range a.Deployers {
		all = append(all, definition.Options...)
	}
	for _, addon := range a.Addons {
		all = append(all, addon.Options...)
	}
	return all
}

// optionValue returns the last value that KEY=VALUE settings give a key.
func optionValue(settings []string, key string) (value string) {
	for _, setting := range settings {
		if v, ok := strings.CutPrefix(setting, key+"="); ok {
			value = v
		}
	}
	return value
}

func findOption(options []deployers.Option, key string) (deployers.Option, bool) {
	if i := slices.IndexFunc(options, func(o deployers.Option) bool { return o.Key == key }); i >= 0 {
		return options[i], true
	}
	return deployers.Option{}, false
}

// timeoutOptions are the overrides of the timeout profile.
func timeoutOptions() []deployers.Option {
	var options []deployers.Option
	for _, wait := range slices.Sorted(maps.Keys(control.DefaultTimeouts())) {
		options = append(options, deployers.Option{Key: cluster.TimeoutOption + string(wait), Check: deployers.IsDuration})
	}
	return options
}
