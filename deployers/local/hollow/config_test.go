package hollow

import (
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
)

func TestBadOptionsAreRefused(t *testing.T) {
	for key, values := range map[string][]string{
		"node-zones": {"", " , ", "a zone"}, "node-labels": {"a", "a=b c", "=b"}, "node-pods": {"0", "251"},
		"node-lease-interval": {"0s", "10", "2h"},
		"node-cpu":            {"", "0", "-1", "four", "1e999999999"},
	} {
		for _, value := range values {
			if _, err := FromOptions("node", deployers.Options{key: value}); err == nil || !strings.Contains(err.Error(), key) {
				t.Errorf("%s=%q: %v", key, value, err)
			}
		}
	}
}

func TestFeaturesFollowTheVersionAndTheGates(t *testing.T) {
	config, err := FromOptions("node", deployers.Options{"feature-gates": "InPlacePodVerticalScaling=true,RecursiveReadOnlyMounts=false"})
	old := featuresOf("v1.32.3", config.FeatureGates)
	if err != nil || !old.resize || old.mounts || !old.sandboxCondition || old.generation {
		t.Errorf("v1.32 with gates: %+v, %v", old, err)
	}
	if got := featuresOf("v1.34.3", nil); !got.generation || len(got.declared) > 0 {
		t.Errorf("v1.34: %+v", got)
	}
	got := featuresOf("v1.36.0-rc.1", map[string]bool{"InPlacePodVerticalScalingInitContainers": false, "ExtendWebSocketsToKubelet": true})
	if want := "InPlacePodLevelResourcesVerticalScaling RestartAllContainersOnContainerExits"; strings.Join(got.declared, " ") != want {
		t.Errorf("v1.36 with gates declares %v", got.declared)
	}
}
