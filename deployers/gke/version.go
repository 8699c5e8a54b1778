package gke

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/google"
)

// wantedVersion is empty when GKE is to choose.
func wantedVersion(ref deployers.Ref, want deployers.Spec) string {
	version := ref.Options["cluster-version"]
	if want.VersionChosen {
		version = cmp.Or(version, want.Version)
	}
	return strings.TrimPrefix(version, "v")
}

// findVersion returns the version that GKE would run, or says which ones it has.
func (e engine) findVersion(ctx context.Context, location, wanted string) (string, error) {
	config, err := google.Get(ctx, e.Project, e.api.GetServerConfig(e.parent(location)))
	if err != nil {
		return "", fmt.Errorf("ask GKE for its versions: %w", err)
	}
	standard, valid := config.DefaultClusterVersion, config.ValidMasterVersions
	for _, channel := range config.Channels {
		switch chosen := e.Ref.Options["release-channel"]; {
		case strings.EqualFold(channel.Channel, chosen):
			standard, valid = channel.DefaultVersion, channel.ValidVersions
		case chosen == "" || chosen == noChannel: // GKE then picks a channel that has the version
			valid = append(valid, channel.ValidVersions...)
		}
	}
	if wanted == "" || wanted == "latest" {
		return cmp.Or(wanted, standard), nil
	}
	for _, version := range valid {
		if isBuildOf(version, wanted) {
			return version, nil
		}
	}
	slices.Sort(valid)
	return "", fmt.Errorf("GKE does not offer %s in %s; it has %s", wanted, location, strings.Join(slices.Compact(valid), ", "))
}

// isBuildOf reports whether a version such as 1.34.3-gke.2 is one of those that alias stands for.
func isBuildOf(version, alias string) bool {
	return version == alias || strings.HasPrefix(version, alias+".") || strings.HasPrefix(version, alias+"-")
}
