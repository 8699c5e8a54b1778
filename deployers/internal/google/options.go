package google

import (
	"errors"
	"regexp"
	"slices"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/boskos"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// OptionKeyFile names the key file that kubetest itself signs in with.
const OptionKeyFile = "service-account"

const (
	optionNetworkProject = "network-project"
	defaultRegion        = "us-central1"
)

// Options lists the settings that gce and gke share.
func Options() []deployers.Option {
	return slices.Concat([]deployers.Option{
		{Key: "project", Check: isProject, Help: "the project that holds the cluster (default: one leased from Boskos)"},
		{Key: OptionKeyFile, Path: true, Help: "a service account's key file (default: Application Default Credentials)"},
		{Key: "zone", Check: areZones, Help: "zones of one region, comma-separated; the next is tried when one is out of capacity"},
		{Key: "region", Check: IsName, Help: "the region (default: that of the zones, else " + defaultRegion + ")"},
		{Key: "network", Check: IsName, Help: "an existing network to use (default: one is created)"},
		{Key: "subnetwork", Check: IsName, Help: "a subnetwork of that network (default: its first in the region)"},
		{Key: optionNetworkProject, Check: isProject, Help: "the host project of a shared VPC"},
		{Key: "node-size", Default: "e2-standard-2", Check: IsName, Help: "the workers' machine type"},
	}, cloud.Options(), boskos.Options())
}

// IsName accepts the name of a Compute Engine resource.
func IsName(value string) error {
	if !regexp.MustCompile(`^[a-z]([-a-z0-9]{0,61}[a-z0-9])?$`).MatchString(value) {
		return errors.New("want a name of lower-case letters, digits and hyphens")
	}
	return nil
}

func isProject(value string) error {
	if !regexp.MustCompile(`^[a-z0-9][-a-z0-9.:]*$`).MatchString(value) {
		return errors.New("want a project's ID, such as my-project-123, and not its display name")
	}
	return nil
}

func areZones(value string) error {
	zones := deployers.Options{"": value}.List("")
	for _, zone := range zones {
		if !regexp.MustCompile(`^[a-z]+-[a-z0-9]+-[a-z0-9]+$`).MatchString(zone) {
			return errors.New("want zones such as us-central1-b")
		}
		if RegionOf(zone) != RegionOf(zones[0]) {
			return errors.New("want zones of one region, since the nodes share a subnetwork")
		}
	}
	return nil
}
