package gke

import (
	"context"

	"github.com/kubetest/kubetest/deployers/internal/google"
)

// The parts of GKE's API that we use.
type (
	cluster struct {
		Name                  string            `json:"name"`
		ResourceLabels        map[string]string `json:"resourceLabels"`
		Locations             []string          `json:"locations"`
		InitialClusterVersion string            `json:"initialClusterVersion,omitempty"`
		Network               string            `json:"network"`
		Subnetwork            string            `json:"subnetwork"`
		IPAllocationPolicy    ipAllocation      `json:"ipAllocationPolicy"`
		ReleaseChannel        releaseChannel    `json:"releaseChannel,omitzero"`
		NodePools             []nodePool        `json:"nodePools"`
		Endpoints             endpoints         `json:"controlPlaneEndpointsConfig,omitzero"`
	}
	endpoints struct {
		IP ipEndpoints `json:"ipEndpointsConfig"`
	}
	ipEndpoints struct {
		Enabled    bool               `json:"enabled"`
		Public     bool               `json:"enablePublicEndpoint"`
		Authorized authorizedNetworks `json:"authorizedNetworksConfig"`
	}
	authorizedNetworks struct {
		Enabled bool `json:"enabled"`
		// FromGoogle would admit every machine in Google's cloud.
		FromGoogle bool        `json:"gcpPublicCidrsAccessEnabled"`
		Blocks     []cidrBlock `json:"cidrBlocks"`
	}
	cidrBlock struct {
		CIDR string `json:"cidrBlock"`
	}
	// clusterState is a cluster as GKE reports it.
	clusterState struct {
		cluster
		Location, Endpoint, CurrentMasterVersion, Status, StatusMessage string
		Conditions                                                      []condition
		MasterAuth                                                      struct{ ClusterCACertificate []byte }
		NetworkConfig                                                   struct{ DNSConfig struct{ ClusterDNS string } }
	}
	ipAllocation struct {
		UseIPAliases bool   `json:"useIpAliases"`
		PodRange     string `json:"clusterSecondaryRangeName,omitempty"`
		ServiceRange string `json:"servicesSecondaryRangeName,omitempty"`
	}
	releaseChannel struct {
		Channel string `json:"channel"`
	}
	nodePool struct {
		Name             string     `json:"name"`
		Locations        []string   `json:"locations"`
		InitialNodeCount int        `json:"initialNodeCount"`
		Config           nodeConfig `json:"config"`
		Version          string     `json:"version,omitempty"`
	}
	nodeConfig struct {
		MachineType    string            `json:"machineType"`
		ImageType      string            `json:"imageType,omitempty"`
		DiskGB         int               `json:"diskSizeGb"`
		DiskType       string            `json:"diskType,omitempty"`
		Tags           []string          `json:"tags"`
		ResourceLabels map[string]string `json:"resourceLabels"`
	}
	createRequest struct {
		Cluster cluster `json:"cluster"`
	}
	sizeRequest struct {
		NodeCount int `json:"nodeCount"`
	}
	masterUpgrade struct {
		MasterVersion string `json:"masterVersion"`
	}
	poolUpgrade struct {
		NodeVersion string `json:"nodeVersion"`
		ImageType   string `json:"imageType"`
	}
	condition struct{ Code, Message string }
	operation struct {
		Name, Status                          string
		Error                                 *struct{ Message string }
		ClusterConditions, NodepoolConditions []condition
	}
	clusterList struct {
		Clusters     []clusterState
		MissingZones []string
	}
	serverConfig struct {
		DefaultClusterVersion string
		ValidMasterVersions   []string
		Channels              []struct {
			Channel, DefaultVersion string
			ValidVersions           []string
		}
	}
)

// controlPlaneVersion is a pool's alias for the version that the control plane runs.
const controlPlaneVersion = "-"

func request(method, path string, body any) google.Request {
	return google.Request{API: "container", Method: method, Path: path, Body: body}
}

func get[Reply any](ctx context.Context, e engine, path string) (Reply, error) {
	return google.Call[Reply](ctx, e.Project, request("", path, nil))
}
