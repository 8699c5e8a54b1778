package hollow

import (
	"maps"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/component-helpers/nodedeclaredfeatures"
	"k8s.io/component-helpers/nodedeclaredfeatures/features/extendwebsocketstokubelet"
)

// features are those of a kubelet's feature gates that change what it reports. A feature
// that only adds to a pod's specification needs no entry: a server that lacks it drops the field.
type features struct {
	sandboxCondition, mounts, groupsPolicy, resize, generation, podResize bool
	// signers says that volumes wait for trust bundles and pod certificates, of certificates.k8s.io/v1.
	signers bool
	// declared is what the scheduler and the API server look for in a node's status, sorted.
	declared []string
}

// onSince gives the minor version from which a gate is on by default. "make test-versions" holds it against each release.
func onSince() map[string]uint {
	return map[string]uint{
		"PodReadyToStartContainersCondition":      29,
		"RecursiveReadOnlyMounts":                 31,
		"SupplementalGroupsPolicy":                33,
		"InPlacePodVerticalScaling":               33,
		"PodObservedGenerationTracking":           34,
		"ContainerRestartRules":                   35,
		"InPlacePodLevelResourcesVerticalScaling": 36,
		"InPlacePodVerticalScalingInitContainers": 36,
		"RestartAllContainersOnContainerExits":    36,
	}
}

// signersSince is the minor version whose certificates.k8s.io/v1 has trust bundles and pod certificates.
const signersSince = 37

// featureGates says of each gate whether it is on.
type featureGates map[string]bool

func (g featureGates) Enabled(gate string) bool { return g[gate] }

// featuresOf returns what is on by default in a version, unless chosen says otherwise.
func featuresOf(kubelet string, chosen map[string]bool) features {
	parsed, err := version.ParseGeneric(kubelet)
	if err != nil {
		parsed = version.MajorMinor(1, 0)
	}
	on := featureGates{}
	for gate, minor := range onSince() {
		on[gate] = parsed.Minor() >= minor
	}
	maps.Copy(on, chosen)
	// Our streams are SPDY, to which the API server translates unless a node declares this.
	delete(on, extendwebsocketstokubelet.ExtendWebSocketsToKubeletFeatureGate)
	return features{
		sandboxCondition: on["PodReadyToStartContainersCondition"],
		mounts:           on["RecursiveReadOnlyMounts"],
		groupsPolicy:     on["SupplementalGroupsPolicy"],
		resize:           on["InPlacePodVerticalScaling"],
		generation:       on["PodObservedGenerationTracking"],
		podResize:        on["InPlacePodLevelResourcesVerticalScaling"],
		signers:          parsed.Minor() >= signersSince,
		declared: nodedeclaredfeatures.DefaultFramework.DiscoverNodeFeatures(
			&nodedeclaredfeatures.NodeConfiguration{FeatureGates: on, Version: parsed}),
	}
}
