package cli

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/internal/suggest"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/run"
)

// runOptions returns a run's --option values, and those that have a flag of their own.
func (a App) runOptions(m run.Machine, f *runFlags, clusters run.Clusters, kept []ledger.Record, p *problems) deployers.Options {
	deployer, settings := clusters.Deployer, slices.Clone(f.options)
	shorthand := func(flag, key, value, needs string) {
		if !f.set.Changed(flag) {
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

	for _, option := range deployer.Options {
		if _, given := options[option.Key]; option.Required && !given && !clusters.Kept && len(clusters.Names) > 0 {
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
func isFixed(m run.Machine, record ledger.Record, key string) bool {
	for _, addon := range m.Addons {
		if _, ok := findOption(addon.Options, key); ok {
			return slices.ContainsFunc(record.Addons, func(installed ledger.Addon) bool { return installed.Name == addon.Name })
		}
	}
	return !strings.HasPrefix(key, run.TimeoutOption)
}

// parseOptions checks KEY=VALUE settings against what the deployer, its add-ons and the suites know.
func parseOptions(m run.Machine, deployer run.Deployer, settings []string, p *problems) deployers.Options {
	known := slices.Concat(deployer.Options, timeoutOptions())
	for _, addon := range m.Addons {
		if slices.Contains(addon.Deployments, deployer.Name) {
			known = append(known, addon.Options...)
		}
	}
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
		case !ok && (!deployer.OpenOptions || strings.HasPrefix(key, run.TimeoutOption)):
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
		options = append(options, deployers.Option{Key: run.TimeoutOption + string(wait), Check: deployers.IsDuration})
	}
	return options
}
