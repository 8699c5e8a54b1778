package resolve

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/internal/suggest"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

// optionPairs returns the values of --option, and those that have a flag of their own. kept may be nil.
func (r *resolver) optionPairs(kept []ledger.Record) config.Pairs {
	pairs := slices.Clone(r.Options.Value)
	for _, e := range r.Entries() {
		if key := e.Tag.Get("option"); key != "" && e.Says() && r.job.Clusters.Deployer.HasOption(key) {
			pairs = append(pairs, config.Pair{Key: key, Value: e.Words()[0], Place: config.Place{Source: e.Place().Source}})
		}
	}
	return slices.DeleteFunc(pairs, func(pair config.Pair) bool { return !r.optionCounts(kept, pair.Key, pair.Place) })
}

// optionCounts reports whether an option is about the job's clusters.
func (r *resolver) optionCounts(kept []ledger.Record, key string, at config.Place) bool {
	switch {
	case len(kept) == 0:
		return true
	case !r.job.UsesCluster() || !r.describes(kept[0]): // the file may describe another cluster, or one that is only to be removed
		return at.Source >= config.FromFlag
	}
	return r.view(kept[0]).counts(optionPrefix+key, at)
}

// options returns those of the job's clusters.
func (r *resolver) options(kept []ledger.Record) deployers.Options {
	clusters, deployer := r.job.Clusters, r.job.Clusters.Deployer
	for _, e := range r.Entries() {
		switch key, needs := e.Tag.Get("option"), e.Tag.Get("needs"); {
		case key == "" || !e.Says() || deployer.HasOption(key) || !r.optionCounts(kept, key, e.Place()):
		case needs != "":
			r.problems.Addf("--%s needs --deployment=%s", e.Flag, needs)
		case e.Typed():
			r.notice("--%s has no effect on the %s deployment", e.Flag, deployer.Name)
		}
	}
	options := Options(r.environment, deployer, r.optionPairs(kept), &r.problems)
	for _, option := range deployer.Options {
		loaded := option.Key == cluster.KubeconfigOption && r.job.Release.Load != nil
		if option.Required && options[option.Key] == "" && !loaded && !clusters.Recorded() && len(clusters.Names) > 0 {
			r.problems.Addf("--deployment=%s needs --option %s=VALUE: %s", deployer.Name, option.Key, option.Help)
		}
	}
	return options
}

// isFixed reports whether an option has already shaped a kept cluster.
func (r *resolver) isFixed(record ledger.Record, key string) bool {
	for _, addon := range r.environment.Addons {
		if _, ok := findOption(addon.Options, key); ok {
			return slices.ContainsFunc(record.Addons, func(installed ledger.Addon) bool { return installed.Name == addon.Name })
		}
	}
	return !strings.HasPrefix(key, cluster.TimeoutOption)
}

// Options checks pairs against what the deployer, its add-ons and the suites know.
func Options(e cluster.Environment, deployer cluster.Deployer, pairs config.Pairs, problems *usage.Problems) deployers.Options {
	known := KnownOptions(e, deployer)
	var keys []string
	for _, option := range known {
		keys = append(keys, option.Key)
	}
	options := deployers.Options{}
	for _, pair := range pairs {
		option, ok := findOption(known, pair.Key)
		if !ok && (!deployer.OpenOptions || strings.HasPrefix(pair.Key, cluster.TimeoutOption)) {
			hint := cmp.Or(suggest.Hint(pair.Key, keys), `; see "kubetest help options"`)
			problems.Addf("unknown option %q for the %s deployment%s", pair.Key, deployer.Name, hint)
			continue
		}
		value := pair.Value
		if option.Path && value != "" {
			value = config.Absolute(config.Under(pair.Dir, value))
		}
		if option.Check != nil {
			if err := option.Check(value); err != nil {
				problems.Addf("--option %s=%s: %w", pair.Key, pair.Value, err)
			}
		}
		options[pair.Key] = value
	}
	return options
}

// KnownOptions returns the options that a deployment takes.
func KnownOptions(e cluster.Environment, deployer cluster.Deployer) []deployers.Option {
	known := slices.Concat(deployer.Options, TimeoutOptions())
	for _, addon := range e.Addons {
		if slices.Contains(addon.Deployments, deployer.Name) {
			known = append(known, addon.Options...)
		}
	}
	return known
}

func findOption(options []deployers.Option, key string) (deployers.Option, bool) {
	if i := slices.IndexFunc(options, func(o deployers.Option) bool { return o.Key == key }); i >= 0 {
		return options[i], true
	}
	return deployers.Option{}, false
}

// TimeoutOptions are the overrides of the timeout profile.
func TimeoutOptions() []deployers.Option {
	var options []deployers.Option
	for _, wait := range slices.Sorted(maps.Keys(control.DefaultTimeouts())) {
		options = append(options, deployers.Option{Key: cluster.TimeoutOption + string(wait), Check: deployers.IsDuration})
	}
	return options
}
