package kubemark

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/deployers/local/hollow"
	"github.com/kubetest/kubetest/internal/suggest"
)

const (
	// fleetLabel tells one cluster's hollow nodes, and what serves them, from another's.
	fleetLabel = "kubetest.io/fleet"
	// maxUpstream is about 40 GiB of hollow kubelets.
	maxUpstream = 500
)

// layout is what a Ref's options come to.
type layout struct {
	ref        deployers.Ref
	definition deployers.Definition // of the base
	base       deployers.Deployer
	baseRef    deployers.Ref

	count            int
	nodes            hollow.Config
	upstream, inPods bool
}

// locate finds the base and the hollow nodes without judging the options, so that Down always can.
func (d deployer) locate(ref deployers.Ref) (layout, error) {
	own := ownOptions(d.bases)
	ref.Options = ref.Options.WithDefaults(own)
	at := slices.IndexFunc(d.bases, func(base deployers.Definition) bool { return base.Name == ref.Options["base"] })
	if at < 0 {
		return layout{}, fmt.Errorf("this kubetest has no base deployment %q", ref.Options["base"])
	}
	l := layout{
		ref: ref, definition: d.bases[at], base: d.bases[at].New(d.host), baseRef: ref,
		count: ref.Options.Int("hollow-nodes"), nodes: hollow.Config{Prefix: "hollow-" + ref.ID},
		upstream: ref.Options["hollow-runtime"] == "upstream", inPods: ref.Options["hollow-image"] != "",
	}
	passed := maps.Clone(ref.Options)
	maps.DeleteFunc(passed, func(key, _ string) bool { return index(own, key) >= 0 && index(l.definition.Options, key) < 0 })
	if l.onLocal() && !l.inBase() {
		passed["foreign-nodes"] = strconv.Itoa(l.count)
	}
	if l.onLocal() && passed["node-lease-interval"] == "" {
		passed["node-lease-interval"] = hollow.KubeletLeaseInterval.String() // the load is the point here
	}
	l.baseRef.Deployment, l.baseRef.Options = l.definition.Name, passed.WithDefaults(l.definition.Options)
	return l, nil
}

// layout is locate for options that must make sense together.
func (d deployer) layout(ref deployers.Ref) (layout, error) {
	l, err := d.locate(ref)
	if err != nil {
		return l, err
	}
	if l.nodes, err = hollow.FromOptions(l.nodes.Prefix, l.ref.Options); err != nil {
		return l, err
	}
	l.nodes.Labels[fleetLabel] = l.nodes.Prefix
	l.nodes.Guest, l.nodes.Tainted = !l.onLocal(), !l.onLocal()
	if ref.Options["hollow-taint"] != "" {
		l.nodes.Tainted = ref.Options.Bool("hollow-taint")
	}
	return l, errors.Join(l.checkOwn(), l.checkBase())
}

func (l layout) checkOwn() error {
	var problems []error
	refuse := func(wrong bool, format string, args ...any) {
		if wrong {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	options := l.ref.Options
	refuse(l.inPods && l.onLocal(), "hollow-image needs a base that pods can reach, and local listens on loopback only; set --option base")
	refuse(l.inPods && l.upstream, "hollow-image runs the builtin hollow-runtime only")
	refuse(!l.inPods && options["host-kubeconfig"] != "", "host-kubeconfig needs hollow-image")
	refuse(options["host-kubeconfig"] == "" && options["hollow-api-server"] != "", "hollow-api-server needs host-kubeconfig")
	refuse(l.inPods && options["host-kubeconfig"] == "" && !l.nodes.Tainted,
		"hollow-taint=false needs host-kubeconfig, or the pods that carry the hollow nodes could land on them")
	refuse(l.onLocal() && l.nodes.Tainted, "hollow-taint would leave local without a node for ordinary pods")
	refuse(l.upstream && runtime.GOOS != "linux", "hollow-runtime=upstream runs on Linux only")
	refuse(l.upstream && l.nodes.StartLatency > 0, "hollow-runtime=upstream has no pod-start-latency")
	refuse(l.upstream && l.count > maxUpstream,
		"hollow-runtime=upstream takes a process for each node, and at most %d; use the builtin runtime", maxUpstream)
	return errors.Join(problems...)
}

// checkBase does for the chosen base what the runner does for a deployer's own options.
func (l layout) checkBase() error {
	var problems []error
	var keys []string
	for _, option := range l.definition.Options {
		keys = append(keys, option.Key)
		switch value, set := l.baseRef.Options[option.Key]; {
		case option.Required && value == "":
			problems = append(problems, fmt.Errorf("the base %s needs the option %s: %s", l.definition.Name, option.Key, option.Help))
		case set && option.Check != nil:
			if err := option.Check(value); err != nil {
				problems = append(problems, fmt.Errorf("option %s=%s: %w", option.Key, value, err))
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(l.baseRef.Options)) {
		if !l.definition.OpenOptions && !slices.Contains(keys, key) && !belongsToRunner(key) {
			problems = append(problems, fmt.Errorf("the base %s has no option %q%s", l.definition.Name, key, suggest.Hint(key, keys)))
		}
	}
	return errors.Join(problems...)
}

// belongsToRunner is true of the keys of add-ons and timeouts, which have a dot.
func belongsToRunner(key string) bool { return strings.Contains(key, ".") }

func (l layout) onLocal() bool { return l.definition.Name == "local" }

// inBase says that local's own hollow nodes are all that is needed. They register while its control plane starts.
func (l layout) inBase() bool { return l.onLocal() && !l.upstream && !l.inPods }

// borrowed says that the base outlives Down, so what we put in it must be taken out.
func (l layout) borrowed() bool { return l.definition.Name == "existing" }

func (l layout) daemon() daemon.Daemon { return daemon.Daemon{Ref: l.ref, Role: daemonRole} }

func selector(nodes hollow.Config) string { return fleetLabel + "=" + nodes.Prefix }
