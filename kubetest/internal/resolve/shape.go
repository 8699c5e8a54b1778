package resolve

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/config"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/release"
)

// The settings that shape a cluster, as a ledger.Provenance names them.
const (
	deploymentKey = "deployment"
	extractKey    = "extract"
	addonPrefix   = "addon "
	optionPrefix  = "option "
)

// typedNow reports whether a value comes from this command, and not from the file.
func typedNow(at config.Place) bool { return at.Source > config.FromProfile }

// A keptView says which settings count for a kept cluster. It stands for a new one made of the file
// as it is now, beneath the flags that the cluster was made with, beneath those of this command.
type keptView struct {
	record ledger.Record
	made   ledger.Provenance
	// sameFile says that this command reads the file that the cluster was made from, so that what the file lacks was taken out.
	sameFile bool
}

func (r *resolver) view(record ledger.Record) keptView {
	v := keptView{record: record}
	if record.Provenance != nil {
		v.made = *record.Provenance
		v.sameFile = v.made.File != "" && v.made.File == r.Config.Value && (v.made.Profile == "" || v.made.Profile == r.Profile.Value)
	}
	return v
}

// counts reports whether a setting is given, and not overruled by a flag that the cluster was made with.
func (v keptView) counts(key string, at config.Place) bool {
	return typedNow(at) || at.Given() && !slices.Contains(v.made.Typed, key)
}

// takenOut reports whether the file gave the cluster a setting, which it would lack now if it is not given.
func (v keptView) takenOut(key string) bool {
	return v.sameFile && slices.Contains(v.made.FromFile, key)
}

// describes reports whether the document's cluster is of the kept one's kind. If not, only typed settings are about that one.
func (r *resolver) describes(record ledger.Record) bool {
	return r.Deployment.Value == "" || r.Deployment.Value == record.Ref.Deployment
}

// wanted is what a kept cluster would be if it were made now.
type wanted struct {
	cluster.Request
	// version, if set, replaces the cluster's.
	version string
	// differences are those that only a new cluster can follow. Each continues the cluster's name.
	differences []string
	// typed says that a flag of this command asks for one of them.
	typed bool
}

func (w *wanted) differ(at config.Place, format string, args ...any) {
	w.differences, w.typed = append(w.differences, fmt.Sprintf(format, args...)), w.typed || typedNow(at)
}

// want returns what the job asks of a kept cluster.
func (r *resolver) want(v keptView) wanted {
	like, err := r.environment.Like(v.record)
	r.problems.Add(err)
	w := wanted{Request: like}
	if !r.describes(v.record) {
		v.sameFile = false
	}
	r.wantOptions(v, &w)
	if !r.job.UsesCluster() || like.Deployer.FindsCluster {
		return w
	}
	r.wantAddons(v, &w)
	counts := v.counts(ledger.NodesKey, r.Nodes.Place) && (r.describes(v.record) || typedNow(r.Nodes.Place))
	if counts || !r.Nodes.Given() && v.takenOut(ledger.NodesKey) {
		w.Spec.Nodes, w.Spec.NoNodes = r.Nodes.Value, r.Nodes.Given() && r.Nodes.Value == 0
		if had, now := nodesOf(v.record.Spec), nodesOf(w.Spec); had != now {
			w.differ(r.Nodes.Place, "has %s, and the job asks for %s", had, now)
		}
	}
	if had := v.record.Release.Version; !r.Extract.Says() && v.takenOut(extractKey) && had != release.DefaultVersion {
		w.version = release.DefaultVersion
		w.differ(config.Place{}, "runs Kubernetes %s, which the job no longer asks for", had)
	} else if r.Extract.Says() && v.counts(extractKey, r.Extract.Place) && r.describes(v.record) {
		w.version = r.Extract.Value[0] // the run compares it, once it is resolved
	}
	return w
}

func nodesOf(spec deployers.Spec) string {
	switch {
	case spec.NoNodes:
		return "no nodes"
	case spec.Nodes == 0:
		return "the deployer's default number of nodes"
	case spec.Nodes == 1:
		return "1 node"
	}
	return fmt.Sprintf("%d nodes", spec.Nodes)
}

func (r *resolver) wantOptions(v keptView, w *wanted) {
	given := deployers.Options{}
	maps.Copy(given, r.job.Clusters.Options)
	for _, key := range slices.Sorted(maps.Keys(v.record.Ref.Options)) {
		if _, stays := given[key]; !stays && r.job.UsesCluster() && v.takenOut(optionPrefix+key) {
			option, _ := findOption(KnownOptions(r.environment, w.Deployer), key)
			given[key] = option.Default
		}
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if saved := v.record.Ref.Options[key]; saved != given[key] && r.isFixed(v.record, key) {
			w.differ(r.optionPairs(nil).Get(key).Place, "was made with %s=%q, which cannot change", key, saved)
		}
		if w.Options = cluster.WithOption(w.Options, key, given[key]); given[key] == "" {
			delete(w.Options, key)
		}
	}
}

func (r *resolver) wantAddons(v keptView, w *wanted) {
	asked := r.job.Clusters.Addons
	had := w.Addons
	w.Addons = slices.Clone(asked)
	for _, addon := range had {
		key := addonPrefix + addon.Name
		switch unwanted := r.Addons.Given() && r.describes(v.record) || v.takenOut(key); {
		case slices.ContainsFunc(asked, func(one deployers.Addon) bool { return one.Name == addon.Name }):
		case unwanted && !slices.Contains(v.made.Typed, key):
			w.differ(r.Addons.Place, "has the add-on %s, which the job does not ask for", addon.Name)
		default:
			w.Addons = append(w.Addons, addon)
		}
	}
}

// refuseUnlike refuses a kept cluster whose own settings are not the job's. It is never replaced unasked.
func (r *resolver) refuseUnlike(record ledger.Record) {
	v, name := r.view(record), record.Ref.Name
	deployer, err := r.deployer()
	if err == nil && r.job.UsesCluster() && deployer.Name != record.Ref.Deployment && v.takenOut(deploymentKey) {
		r.problems.Addf("cluster %s was made by %s, and the file now asks for %s; remove it with: %s",
			name, record.Ref.Deployment, deployer.Name, cluster.RemoveCommand(name))
		return
	}
	w := r.want(v)
	switch how := strings.Join(w.differences, "; it also "); {
	case how == "":
	case w.typed:
		r.problems.Addf("cluster %s %s; drop the flag, or remove the cluster with: %s", name, how, cluster.RemoveCommand(name))
	default:
		r.problems.Add(cluster.Unlike(name, how))
	}
}

// shapeKeys returns the settings that shape the job's clusters: those that the file gives, and those that are typed.
func (r *resolver) shapeKeys() (fromFile, typed []string) {
	note := func(key string, at config.Place) {
		if typedNow(at) {
			typed = append(typed, key)
		} else if at.Given() {
			fromFile = append(fromFile, key)
		}
	}
	note(deploymentKey, r.Deployment.Place)
	note(ledger.NodesKey, r.Nodes.Place)
	if r.Extract.Says() {
		note(extractKey, r.Extract.Place)
	}
	for _, name := range r.Addons.Value {
		note(addonPrefix+name, r.Addons.Place)
	}
	for _, pair := range r.optionPairs(nil) {
		note(optionPrefix+pair.Key, pair.Place)
	}
	return fromFile, typed
}
