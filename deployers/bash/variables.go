package bash

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/boskos"
)

// setting returns a paired option, else its variable.
func (d deployer) setting(ref deployers.Ref, option string) string {
	all := pairs()
	i := slices.IndexFunc(all, func(p pair) bool { return p.option == option })
	return cmp.Or(ref.Options[option], d.Host.Getenv(all[i].variable))
}

func (d deployer) project(ref deployers.Ref) string {
	return cmp.Or(boskos.Project(ref), d.setting(ref, optionProject))
}

// variables returns what scripts and tests get on top of the user's environment, as far as no lookup is needed.
func (d deployer) variables(ref deployers.Ref, want deployers.Spec) []string {
	var env []string
	set := func(name string, values ...string) {
		if value := cmp.Or(values...); value != "" {
			env = append(env, name+"="+value)
		}
	}
	everyDistribution := ""
	if d.setting(ref, optionProvider) == "gce" {
		everyDistribution = d.Host.Getenv("KUBE_OS_DISTRIBUTION")
	}
	for _, p := range pairs() {
		switch p.option {
		case optionProject:
			set(p.variable, d.project(ref))
			set("CLOUDSDK_CORE_PROJECT", d.project(ref)) // gcloud's default, without a change to the user's settings
		case "node-image", "master-image":
			set(p.variable, everyDistribution, d.setting(ref, p.option))
		default:
			set(p.variable, d.setting(ref, p.option))
		}
	}

	nodes := d.Host.Getenv("NUM_NODES")
	if want.Nodes > 0 {
		nodes = strconv.Itoa(want.Nodes)
	}
	set("NUM_NODES", nodes)
	if d.mode != node {
		set("CLUSTER_IP_RANGE", ref.Options[optionIPRange], d.Host.Getenv("CLUSTER_IP_RANGE"), podRange(nodes))
	}
	set("CLUSTER_NAME", ref.Name)
	set("KUBE_CONFIG_FILE", "config-test.sh")
	kubectl := "./cluster/kubectl.sh"
	if ref.Options.Bool(optionMatchVersion) {
		kubectl += " --match-server-version"
	}
	set("KUBECTL", kubectl)
	if ref.Options.Bool(optionKubemark) {
		set("KUBEMARK_NUM_NODES", ref.Options[optionHollowNodes], d.Host.Getenv("KUBEMARK_NUM_NODES"), "5")
		set("KUBEMARK_MASTER_SIZE", ref.Options[optionKubemarkSize], d.Host.Getenv("KUBEMARK_MASTER_SIZE"))
	}
	return env
}

// podRange returns a range with room for the nodes, or "" if their number is not known.
func podRange(nodes string) string {
	n, err := strconv.Atoi(nodes)
	if err != nil {
		return ""
	}
	bits := 14
	for _, most := range []int{1000, 2000, 4000} {
		if n > most {
			bits--
		}
	}
	return "10.64.0.0/" + strconv.Itoa(bits)
}
