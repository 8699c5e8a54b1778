package kubetest1

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/cluster"
	"github.com/kubetest/kubetest/kubetest/internal/config"
)

// isOn reports whether a deployment is among those that an "on" tag stands for.
func isOn(tag, deployment string) bool {
	switch tag {
	case "":
		return true
	case "google":
		return scripted(deployment) || slices.Contains([]string{"gce", "gke", "kubemark"}, deployment)
	default:
		return deployment == tag || deployment == "kubemark"
	}
}

// options returns those that the old flags set.
func (t *translator) options() (pairs config.Pairs) {
	set := func(key, value string) {
		pairs = append(pairs, config.Pair{Key: key, Value: value, Place: config.Place{Source: config.FromDialect}})
	}
	deployer := t.target.Deployer
	for _, e := range t.today.Entries() {
		switch option := e.Tag.Get("sets"); {
		case option == "" || !e.Says() || e.Tag.Get("default") != "":
		case deployer.HasOption(option) && isOn(e.Tag.Get("on"), deployer.Name):
			set(option, e.Words()[0])
		case option == "kubemark":
			t.problems.Addf("--kubemark runs the scripts of --deployment=bash; "+
				"for hollow nodes on %s use --deployment=kubemark --option base=%[1]s", deployer.Name)
		default:
			t.problems.Addf(`--%s means nothing to the %s deployment; drop it, and see "kubetest help options" for what that one takes`,
				e.Flag, deployer.Name)
		}
	}
	if !t.CheckVersionSkew.Value && deployer.HasOption("match-server-version") {
		set("match-server-version", "false")
	}
	if !t.scripted {
		return pairs
	}
	if t.Provider.Says() {
		set("provider", t.Provider.Value)
	}
	if path := t.logDump(); path != "" && deployer.HasOption("log-dump") {
		set("log-dump", path)
	}
	return pairs
}

// defaultOptions returns those that the old variables give a cluster without a record.
func (t *translator) defaultOptions() (pairs config.Pairs) {
	set := func(key, value string) {
		if value != "" {
			pairs = append(pairs, config.Pair{Key: key, Value: value, Place: config.Place{Source: config.Implied}})
		}
	}
	if t.up { // so that the new cluster's record says where it is
		for _, key := range slices.Sorted(maps.Keys(placement())) {
			set(key, t.getenv(placement()[key]))
		}
	}
	// The old deployments have always tested the user's current cluster, unless they created one.
	if deployer := t.target.Deployer; deployer.HasOption(cluster.KubeconfigOption) && (!t.up || deployer.Name == "none") {
		set(cluster.KubeconfigOption, cmp.Or(t.getenv("KUBECONFIG"), filepath.Join(t.getenv("HOME"), ".kube", "config")))
	}
	return pairs
}

// placement returns the options that say which machines the scripts mean, and the variable behind each.
func placement() map[string]string {
	return map[string]string{
		"provider": "KUBERNETES_PROVIDER", "project": "PROJECT", "zone": "KUBE_GCE_ZONE", "region": "REGION",
		"network": "KUBE_GCE_NETWORK", "instance-prefix": "KUBE_GCE_INSTANCE_PREFIX",
	}
}

// samePlace reports whether the scripts would mean the same machines under both sets of options.
func samePlace(a, b deployers.Options) bool {
	for key := range placement() {
		if a[key] != b[key] {
			return false
		}
	}
	return true
}

// logDump returns the script that the variables put in the place of the tree's log-dump.sh, or "".
func (t *translator) logDump() string {
	if t.getenv("USE_TEST_INFRA_LOG_DUMPING") == "true" && slices.Contains([]string{"gce", "gke"}, t.provider()) {
		return t.getenv("LOG_DUMP_SCRIPT_PATH")
	}
	return ""
}

func (t *translator) provider() string {
	return cmp.Or(t.Provider.Value, t.getenv("KUBERNETES_PROVIDER"))
}
