package control

import (
	"maps"
	"time"
)

// Wait names something that a spec waits for.
type Wait string

// The waits of the built-in suites. A user sets one with --option timeout.NAME=DURATION.
const (
	Controller          Wait = "controller"           // a controller reacts to a change
	PodStart            Wait = "pod-start"            // a pod becomes Ready
	PodDelete           Wait = "pod-delete"           // a deleted pod is gone
	NodeReady           Wait = "node-ready"           // a node joins, leaves or changes readiness
	LoadBalancerCreate  Wait = "loadbalancer-create"  // a Service gets or loses its address
	LoadBalancerLag     Wait = "loadbalancer-lag"     // that address starts or stops serving
	LoadBalancerCleanup Wait = "loadbalancer-cleanup" // a deleted Service is released
	DiskProvision       Wait = "disk-provision"       // a disk is created or deleted
	DiskDetach          Wait = "disk-detach"          // a disk leaves its node
	DNSScale            Wait = "dns-scale"            // the DNS replica count follows a change
	FederationSync      Wait = "federation-sync"      // members follow the hub
	ReplicaChange       Wait = "replica-change"       // the control plane grows or shrinks
	ClusterUpgrade      Wait = "upgrade"              // the whole cluster moves to another version
)

// Timeouts is a provider's profile: how long each wait may take.
type Timeouts map[Wait]time.Duration

// DefaultTimeouts is the profile of a cluster that we know nothing about. It suits a cloud.
func DefaultTimeouts() Timeouts {
	return Timeouts{
		Controller:          5 * time.Minute,
		PodStart:            5 * time.Minute,
		PodDelete:           5 * time.Minute,
		NodeReady:           10 * time.Minute,
		LoadBalancerCreate:  15 * time.Minute,
		LoadBalancerLag:     2 * time.Minute,
		LoadBalancerCleanup: 15 * time.Minute,
		DiskProvision:       5 * time.Minute,
		DiskDetach:          10 * time.Minute,
		DNSScale:            5 * time.Minute,
		FederationSync:      2 * time.Minute,
		ReplicaChange:       10 * time.Minute,
		ClusterUpgrade:      time.Hour,
	}
}

// With returns a copy of t in which overrides win.
func (t Timeouts) With(overrides Timeouts) Timeouts {
	merged := Timeouts{}
	maps.Copy(merged, t)
	maps.Copy(merged, overrides)
	return merged
}
