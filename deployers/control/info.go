// Package control is how a running suite learns about its cluster and asks for
// the deployer's abilities: JSON over HTTP on the Unix socket in KUBETEST_CONTROL.
package control

import "slices"

// Variable names the environment variable that holds the socket's path.
const Variable = "KUBETEST_CONTROL"

// The features that the built-in suites ask for.
const (
	// Containers means that pods run their images. It is simulated on hollow nodes.
	Containers    = "Containers"
	LoadBalancer  = "LoadBalancer"
	PodDisks      = "PodDisks"
	DNSAutoscaler = "DNSAutoscaler"
	Federated     = "Federation"
	HAMaster      = "HAMaster"
	Resize        = "Resize"
	StopNode      = "StopNode"
	StopComponent = "StopComponent"
	StopMember    = "StopMember"
	// Upgrade means that the run has an upgrade for a suite to ask for.
	Upgrade = "Upgrade"
	// DiskFormats is stated only where it is simulated: there a disk has no file system of its own.
	DiskFormats = "DiskFormats"
)

// DiskDriver is the CSI driver of the add-on "disks".
const DiskDriver = "disks.kubetest.io"

// Feature is something that a cluster has or can do.
type Feature struct {
	Name string `json:"name"`
	// Simulated, if not empty, tells the reader of a report what stands in for the real thing.
	Simulated string `json:"simulated,omitempty"`
}

// Info describes the cluster under test.
type Info struct {
	Deployment string      `json:"deployment"`
	Cluster    string      `json:"cluster"`
	Features   []Feature   `json:"features,omitempty"`
	Timeouts   Timeouts    `json:"timeouts"`
	Zones      []string    `json:"zones,omitempty"`
	Federation *Federation `json:"federation,omitempty"`
	// Upgrade is what Client.Upgrade does, if the cluster has that feature.
	Upgrade *PlannedUpgrade `json:"upgrade,omitempty"`
}

// PlannedUpgrade is the upgrade that the user asked for.
type PlannedUpgrade struct {
	Version string `json:"version"`
	// ControlPlaneOnly says that the nodes stay at their version.
	ControlPlaneOnly bool `json:"controlPlaneOnly,omitempty"`
}

// Feature returns the named feature, if the cluster has it.
func (i Info) Feature(name string) (Feature, bool) {
	at := slices.IndexFunc(i.Features, func(f Feature) bool { return f.Name == name })
	if at < 0 {
		return Feature{}, false
	}
	return i.Features[at], true
}

// Federation is a hub and the clusters that it spreads objects to.
type Federation struct {
	// Driver names the system under test.
	Driver  string   `json:"driver"`
	Hub     Member   `json:"hub"`
	Members []Member `json:"members"`
}

// Member is one API server of a federation.
type Member struct {
	Name       string `json:"name"`
	Kubeconfig string `json:"kubeconfig"`
}

// Replica is one copy of the control plane.
type Replica struct {
	Name string `json:"name"`
	Zone string `json:"zone,omitempty"`
}

// Disk is a volume as its provider sees it.
type Disk struct {
	Exists     bool     `json:"exists"`
	AttachedTo []string `json:"attachedTo,omitempty"` // node names
}
