package hollow

import "k8s.io/apimachinery/pkg/util/version"

// features are those of a kubelet's feature gates that change what it reports. A feature
// that only adds to a pod's specification needs no entry: a server that lacks it drops the field.
type features struct {
	sandboxCondition, mounts, groupsPolicy, resize, generation bool
	// The scheduler and the API server look for these in a node's declared features.
	podResize, initResize, restartAll bool
}

// featuresOf returns what is on by default in a version, unless gates says otherwise.
func featuresOf(kubelet string, gates map[string]bool) features {
	parsed, err := version.ParseGeneric(kubelet)
	on := func(gate string, sinceMinor uint) bool {
		if enabled, set := gates[gate]; set {
			return enabled
		}
		return err == nil && parsed.Minor() >= sinceMinor
	}
	return features{
		sandboxCondition: on("PodReadyToStartContainersCondition", 29),
		mounts:           on("RecursiveReadOnlyMounts", 31),
		groupsPolicy:     on("SupplementalGroupsPolicy", 33),
		resize:           on("InPlacePodVerticalScaling", 33),
		generation:       on("PodObservedGenerationTracking", 34),
		podResize:        on("InPlacePodLevelResourcesVerticalScaling", 36),
		initResize:       on("InPlacePodVerticalScalingInitContainers", 36),
		restartAll:       on("RestartAllContainersOnContainerExits", 36),
	}
}

// declared returns a node's declared features, sorted as the API requires.
func (f features) declared() (names []string) {
	if f.podResize {
		names = append(names, "InPlacePodLevelResourcesVerticalScaling")
	}
	if f.initResize {
		names = append(names, "InPlacePodVerticalScalingInitContainers")
	}
	if f.restartAll {
		names = append(names, "RestartAllContainersOnContainerExits")
	}
	return names
}
