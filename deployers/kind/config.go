package kind

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
)

const (
	configAPI = "kind.x-k8s.io/v1alpha4"
	// defaultWorkers is the least that upstream's conformance specs need.
	defaultWorkers = 2
	// mostNodes is far above what one machine can run.
	mostNodes     = 250
	largestConfig = 1 << 20
)

// configFor merges the user's file, the options and --nodes into what kind is given.
func configFor(ref deployers.Ref, want deployers.Spec) (*v1alpha4.Cluster, error) {
	config, workers := &v1alpha4.Cluster{}, defaultWorkers
	path := ref.Options[optionConfig]
	if path != "" {
		var err error
		if config, err = readConfig(path); err != nil {
			return nil, err
		}
		workers = 0 // a file means what it means to kind
	}
	config.Name = ref.Name

	controlPlanes := ref.Options.Int(optionControlPlanes)
	switch {
	case len(config.Nodes) > 0 && (want.Nodes > 0 || want.NoNodes || controlPlanes > 0):
		return nil, fmt.Errorf("%s lists the nodes, so --nodes and the option %s cannot apply", path, optionControlPlanes)
	case max(want.Nodes, controlPlanes, want.Nodes+controlPlanes) > mostNodes:
		return nil, fmt.Errorf("more than %d nodes are too many for kind; --deployment=kubemark simulates them", mostNodes)
	case len(config.Nodes) == 0:
		if want.Nodes > 0 || want.NoNodes || want.BareNode {
			workers = want.Nodes
		}
		config.Nodes = slices.Concat(
			slices.Repeat([]v1alpha4.Node{{Role: v1alpha4.ControlPlaneRole}}, max(1, controlPlanes)),
			slices.Repeat([]v1alpha4.Node{{Role: v1alpha4.WorkerRole}}, workers))
	}

	if want.BareNode && len(config.Nodes) > 1 {
		return nil, fmt.Errorf("the node suite runs on one node, and %d were asked for; use --clusters to spread it over several",
			len(config.Nodes))
	}

	// The user's patches come later, and so win.
	config.KubeadmConfigPatches = append([]string{quickControllers, sharedPatches}, config.KubeadmConfigPatches...)
	if path == "" && controlPlanes <= 1 {
		config.KubeadmConfigPatches = append(config.KubeadmConfigPatches, patientElections)
	}

	if len(config.ContainerdConfigPatches)+len(config.ContainerdConfigPatchesJSON6902) == 0 {
		config.ContainerdConfigPatches = []string{hostsPatch}
	}

	image := chooseImage(ref, want)
	for i := range config.Nodes {
		node := &config.Nodes[i]
		if node.Image == "" || image.chosen {
			node.Image = image.name
		}
		node.ExtraMounts = append(node.ExtraMounts,
			v1alpha4.Mount{HostPath: kindnode.SharedDir(ref), ContainerPath: kindnode.SharedMount})
	}

	gates, err := parseGates(ref.Options[optionFeatureGates])
	if err != nil {
		return nil, err
	}
	switches, err := parseSwitches(ref.Options[optionRuntimeConfig])
	if err != nil {
		return nil, err
	}
	config.FeatureGates = overlay(config.FeatureGates, gates)
	config.RuntimeConfig = overlay(config.RuntimeConfig, switches)
	return config, nil
}

func overlay[V any](under, over map[string]V) map[string]V {
	merged := map[string]V{}
	maps.Copy(merged, under)
	maps.Copy(merged, over)
	return merged
}

// readConfig reads a file as strictly as kind does.
func readConfig(path string) (*v1alpha4.Cluster, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	// It is read more than once, which a pipe does not survive.
	if !info.Mode().IsRegular() || info.Size() > largestConfig {
		return nil, fmt.Errorf("%s: want a regular file of at most 1 MiB", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	decoder := yaml.NewDecoder(file)
	decoder.KnownFields(true)
	config := &v1alpha4.Cluster{}
	if err := decoder.Decode(config); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if config.Kind != "Cluster" || config.APIVersion != configAPI {
		return nil, fmt.Errorf(`%s: want "kind: Cluster" and "apiVersion: %s"`, path, configAPI)
	}
	return config, nil
}

// parseSwitches reads A=true,B=false. As for the API server, a bare name is switched on.
func parseSwitches(list string) (map[string]string, error) {
	switches := map[string]string{}
	for item := range strings.SplitSeq(list, ",") {
		if strings.TrimSpace(item) == "" {
			continue
		}
		name, value, valued := strings.Cut(item, "=")
		on, err := strconv.ParseBool(strings.TrimSpace(value))
		if name = strings.TrimSpace(name); name == "" || strings.ContainsAny(name, " \t\n\"'{}:\\") || valued && err != nil {
			return nil, fmt.Errorf("%q: want NAME=true or NAME=false, comma-separated", item)
		}
		switches[name] = strconv.FormatBool(on || !valued)
	}
	return switches, nil
}

func parseGates(list string) (map[string]bool, error) {
	switches, err := parseSwitches(list)
	gates := map[string]bool{}
	for name, value := range switches {
		gates[name] = value == "true"
	}
	return gates, err
}

// nodeImages lists each image of config once.
func nodeImages(config *v1alpha4.Cluster) []string {
	var images []string
	for _, node := range config.Nodes {
		if !slices.Contains(images, node.Image) {
			images = append(images, node.Image)
		}
	}
	return images
}
