package gce

import (
	"time"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// The parts of Compute Engine's API that only this deployer uses.
type (
	instance struct {
		Name              string             `json:"name"`
		Labels            cloud.Mark         `json:"labels"`
		Tags              networkTags        `json:"tags"`
		MachineType       string             `json:"machineType"`
		ServiceAccounts   []serviceAccount   `json:"serviceAccounts,omitempty"`
		Metadata          metadata           `json:"metadata"`
		Disks             []attachedDisk     `json:"disks"`
		NetworkInterfaces []networkInterface `json:"networkInterfaces"`
		Scheduling        scheduling         `json:"scheduling,omitzero"`
	}
	scheduling struct {
		TerminationTime   time.Time `json:"terminationTime"`
		TerminationAction string    `json:"instanceTerminationAction"`
	}
	networkTags struct {
		Items []string `json:"items"`
	}
	serviceAccount struct {
		Email  string   `json:"email"`
		Scopes []string `json:"scopes"`
	}
	metadata struct {
		Fingerprint string         `json:"fingerprint,omitempty"`
		Items       []metadataItem `json:"items"`
	}
	metadataItem struct {
		Key   string `json:"key"`
		Value string `json:"value"`
	}
	attachedDisk struct {
		Boot       bool    `json:"boot"`
		AutoDelete bool    `json:"autoDelete"`
		New        newDisk `json:"initializeParams"`
	}
	newDisk struct {
		SourceImage string     `json:"sourceImage"`
		GB          int        `json:"diskSizeGb,string"`
		Type        string     `json:"diskType,omitempty"`
		Labels      cloud.Mark `json:"labels"`
	}
	networkInterface struct {
		Subnetwork    string         `json:"subnetwork"`
		AccessConfigs []accessConfig `json:"accessConfigs"`
	}
	accessConfig struct {
		Type string `json:"type"`
	}
	// described is an address or a target pool.
	described struct {
		Name        string `json:"name"`
		Description string `json:"description"`
	}
	forwardingRule struct {
		described
		IPAddress  string `json:"IPAddress"`
		IPProtocol string `json:"IPProtocol"`
		PortRange  string `json:"portRange"`
		Target     string `json:"target"`
	}
	poolChange struct {
		Instances []poolMember `json:"instances"`
	}
	poolMember struct {
		Instance string `json:"instance"`
	}
)
