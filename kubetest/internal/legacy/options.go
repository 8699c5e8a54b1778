package legacy

import (
	"fmt"
	"slices"

	"github.com/kubetest/kubetest/deployers"
)

// optionFlag is an old flag that sets an option of the deployer.
type optionFlag struct {
	name, option string
	// only, if set, lists where the option means what the flag does.
	only     []string
	isSwitch bool
}

func optionFlags() []optionFlag {
	google := []string{"bash", "node", "none", "gce", "gke", "kubemark"}
	kind := []string{"kind", "kubemark"}
	return []optionFlag{
		{name: "gcp-project", option: "project", only: google},
		{name: "gcp-project-type", option: "project-type", only: google},
		{name: "boskos-wait-duration", option: "boskos-wait"},
		{name: "gcp-zone", option: "zone", only: google},
		{name: "gcp-region", option: "region", only: google},
		{name: "gcp-network", option: "network", only: google},
		{name: "gcp-service-account", option: "service-account", only: google},
		{name: "gcp-node-image", option: "node-image", only: google},
		{name: "gcp-master-image", option: "master-image", only: google},
		{name: "gcp-node-size", option: "node-size", only: google},
		{name: "gcp-master-size", option: "master-size", only: google},
		{name: "gcp-ssh-proxy-instance-name", option: "ssh-proxy"},
		{name: "image-family", option: "image-family"},
		{name: "image-project", option: "image-project"},
		{name: "aws-region", option: "region", only: []string{"aws", "kubemark"}},
		{name: "gke-release-channel", option: "release-channel"},
		{name: "runtime-config", option: "runtime-config"},
		{name: "cluster-ip-range", option: "cluster-ip-range"},
		{name: "check-version-skew", option: "match-server-version", isSwitch: true},
		{name: "logexporter-gcs-path", option: "logexporter-gcs-path"},
		{name: "bash-node-logging", option: "node-logging", isSwitch: true},
		{name: "kubemark", option: "kubemark", isSwitch: true},
		{name: "kubemark-master-size", option: "kubemark-master-size"},
		{name: "kind-node-image", option: "image", only: kind},
		{name: "kind-base-image", option: "base-image", only: kind},
		{name: "kind-config-path", option: "config", only: kind},
		{name: "kind-kubeconfig-path", option: "kubeconfig-copy", only: kind},
	}
}

// Options returns the KEY=VALUE settings that the old flags and variables make for a deployer.
func (f *Flags) Options(d deployers.Definition, getenv func(string) string) (settings []string, problems []error) {
	for _, o := range optionFlags() {
		switch {
		case !f.given(o.name):
		case has(d, o.option) && (o.only == nil || slices.Contains(o.only, d.Name)):
			settings = append(settings, o.option+"="+f.own.Lookup(o.name).Value.String())
		case o.name == "check-version-skew": // it was switched off, and no other deployment has the check
		case o.name == "kubemark":
			problems = append(problems, fmt.Errorf("--kubemark runs the scripts of --deployment=bash; for hollow nodes on %s use --deployment=kubemark --option base=%[1]s", d.Name))
		default:
			problems = append(problems, fmt.Errorf(`--%s means nothing to the %s deployment; drop it, and see "kubetest help options" for what that one takes`, o.name, d.Name))
		}
	}
	if !Scripted(d.Name) {
		return settings, problems
	}
	if f.Provider != "" {
		settings = append(settings, "provider="+f.Provider)
	}
	if path := f.logDump(getenv); path != "" && has(d, "log-dump") {
		settings = append(settings, "log-dump="+path)
	}
	return settings, problems
}

// placement returns the options that say which machines the scripts mean, and the variable behind each.
func placement() map[string]string {
	return map[string]string{
		"provider": "KUBERNETES_PROVIDER", "project": "PROJECT", "zone": "KUBE_GCE_ZONE", "region": "REGION",
		"network": "KUBE_GCE_NETWORK", "instance-prefix": "KUBE_GCE_INSTANCE_PREFIX",
	}
}

// Placement returns as settings the variables that say where a new cluster goes, so that its record has them.
func Placement(getenv func(string) string) (settings []string) {
	for key, variable := range placement() {
		if value := getenv(variable); value != "" {
			settings = append(settings, key+"="+value)
		}
	}
	return settings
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
func (f *Flags) logDump(getenv func(string) string) string {
	if getenv("USE_TEST_INFRA_LOG_DUMPING") == "true" && slices.Contains([]string{"gce", "gke"}, f.provider(getenv)) {
		return getenv("LOG_DUMP_SCRIPT_PATH")
	}
	return ""
}

func (f *Flags) provider(getenv func(string) string) string {
	if f.Provider != "" {
		return f.Provider
	}
	return getenv("KUBERNETES_PROVIDER")
}

func has(d deployers.Definition, key string) bool {
	return slices.ContainsFunc(d.Options, func(o deployers.Option) bool { return o.Key == key })
}
