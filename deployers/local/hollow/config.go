// Package hollow plays the kubelets of many nodes. They do all that a kubelet does without a
// container. A container is run by a Runtime, is simulated as declared, or waits.
package hollow

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubetest/kubetest/deployers"
)

const (
	// Label marks hollow nodes, with the value "true".
	Label = "kubetest.io/hollow"
	// MaxNodes is well above the 5,000 that Kubernetes supports. Each gets a /24 of 10.64.0.0/10.
	MaxNodes = 1 << 14
	// maxPods is what fits in a node's /24.
	maxPods = 250
)

// Config describes a fleet's nodes.
type Config struct {
	// Nodes are named Prefix-N, for N from First up.
	Prefix string `json:"prefix"`
	First  int    `json:"first,omitempty"`
	// Zones are dealt to the nodes in turn.
	Zones        []string          `json:"zones"`
	Labels       map[string]string `json:"labels,omitempty"`
	CPU          resource.Quantity `json:"cpu"`
	Memory       resource.Quantity `json:"memory"`
	Pods         int               `json:"pods"`
	StartLatency time.Duration     `json:"startLatency,omitempty"`
	// LeaseInterval is how often a node renews its lease; zero is as often as a kubelet.
	LeaseInterval time.Duration `json:"leaseInterval,omitempty"`
	// FeatureGates holds the kubelet's gates that differ from its version's defaults.
	FeatureGates map[string]bool `json:"featureGates,omitempty"`
	// Simulate is the simulation that the fleet begins with.
	Simulate deployers.Simulation `json:"simulate,omitzero"`
	// Tainted keeps off the pods that do not tolerate Label.
	Tainted bool `json:"tainted,omitempty"`
	// Guest is for a cluster with a real network: the nodes claim no address and no
	// pod range, which its allocator would refuse and its routers would try to reach.
	Guest bool `json:"guest,omitempty"`
}

// Options are the settings that FromOptions reads.
func Options() []deployers.Option {
	return []deployers.Option{
		{Key: "node-zones", Default: "local-a", Help: "zones that the hollow nodes are dealt to, comma-separated", Check: checkZones},
		{Key: "node-labels", Help: "more labels for the hollow nodes: KEY=VALUE, comma-separated", Check: func(v string) error {
			_, err := parseLabels(v)
			return err
		}},
		{Key: "node-cpu", Default: "4", Help: "a hollow node's CPUs", Check: checkQuantity},
		{Key: "node-memory", Default: "16Gi", Help: "a hollow node's memory", Check: checkQuantity},
		{Key: "node-pods", Default: "110", Help: "the most pods that a hollow node takes", Check: Between(1, maxPods)},
		{
			Key: "node-lease-interval", Check: checkLeaseInterval,
			Help: "how often a hollow node renews its lease; by default 10s, or on local 1s for each 100 nodes if that is longer",
		},
		{Key: "pod-start-latency", Default: "0s", Help: "how long a hollow node takes to start a pod", Check: deployers.IsDuration},
	}
}

// FromOptions returns the configuration that options ask for.
func FromOptions(prefix string, options deployers.Options) (Config, error) {
	options = options.WithDefaults(Options())
	for _, option := range Options() {
		if err := option.Check(options[option.Key]); err != nil {
			return Config{}, fmt.Errorf("option %s: %w", option.Key, err)
		}
	}
	labels, _ := parseLabels(options["node-labels"])
	gates := map[string]bool{}
	for _, gate := range options.List("feature-gates") { // the control plane refuses a malformed one
		name, value, _ := strings.Cut(gate, "=")
		gates[strings.TrimSpace(name)], _ = strconv.ParseBool(strings.TrimSpace(value))
	}
	return Config{
		FeatureGates: gates, Prefix: prefix, Zones: options.List("node-zones"), Labels: labels,
		CPU: resource.MustParse(options["node-cpu"]), Memory: resource.MustParse(options["node-memory"]),
		Pods: options.Int("node-pods"), StartLatency: options.Duration("pod-start-latency"),
		LeaseInterval: options.Duration("node-lease-interval"),
	}, nil
}

// Between accepts whole numbers from least to most.
func Between(least, most int) func(string) error {
	return func(value string) error {
		if n, err := strconv.Atoi(value); err != nil || n < least || n > most {
			return fmt.Errorf("want a whole number from %d to %d", least, most)
		}
		return nil
	}
}

func items(list string) []string { return deployers.Options{"": list}.List("") }

func checkZones(value string) error {
	if len(items(value)) == 0 {
		return errors.New("want at least one zone")
	}
	for _, zone := range items(value) {
		if problems := validation.IsValidLabelValue(zone); len(problems) > 0 {
			return fmt.Errorf("the zone %q: %s", zone, problems[0])
		}
	}
	return nil
}

func checkLeaseInterval(value string) error {
	if interval, err := time.ParseDuration(value); value != "" && (err != nil || interval < time.Second || interval > time.Hour) {
		return errors.New("want a duration from 1s to 1h")
	}
	return nil
}

func checkQuantity(value string) error {
	// A huge exponent would take the parser minutes.
	if _, exponent, _ := strings.Cut(strings.ToLower(value), "e"); len(value) <= 32 && len(exponent) <= 3 {
		if q, err := resource.ParseQuantity(value); err == nil && q.Sign() > 0 {
			return nil
		}
	}
	return errors.New("want a quantity above zero, such as 4, 500m or 16Gi")
}

func parseLabels(list string) (map[string]string, error) {
	labels := map[string]string{}
	for _, item := range items(list) {
		key, value, found := strings.Cut(item, "=")
		if !found {
			return nil, fmt.Errorf("want KEY=VALUE, not %q", item)
		}
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if problems := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)...); len(problems) > 0 {
			return nil, fmt.Errorf("the label %q: %s", item, problems[0])
		}
		labels[key] = value
	}
	return labels, nil
}

// Name returns the name of the node with this number.
func (c Config) Name(number int) string { return c.Prefix + "-" + strconv.Itoa(number) }

// Zone returns the zone of the node with this number.
func (c Config) Zone(number int) string { return c.Zones[number%len(c.Zones)] }

// nodeIP is in 198.18.0.0/15, which is reserved for benchmarks.
func nodeIP(number int) netip.Addr {
	return netip.AddrFrom4([4]byte{198, 18, byte((number + 1) >> 8), byte(number + 1)})
}

func podIP(number int, host byte) netip.Addr {
	return netip.AddrFrom4([4]byte{10, byte(64 + number>>8), byte(number), host})
}
