package deployers

import (
	"context"

	"github.com/kubetest/kubetest/deployers/control"
)

// These interfaces change a running cluster. Find them with As. One whose comment names
// a feature is offered to suites, through package control, by a Cluster that states that
// feature. Every call returns when the change has taken effect. Each method has a row in verbs.go.

// Resizer sets the number of worker nodes (control.Resize).
type Resizer interface {
	Resize(ctx context.Context, ref Ref, nodes int) error
}

// Replicator grows and shrinks the control plane (control.HAMaster).
type Replicator interface {
	Replicas(ctx context.Context, ref Ref) ([]control.Replica, error)
	// AddReplica uses the first replica's zone when zone is empty.
	AddReplica(ctx context.Context, ref Ref, zone string) (control.Replica, error)
	RemoveReplica(ctx context.Context, ref Ref, name string) error
}

// NodeStopper cuts and restores a node's power (control.StopNode).
type NodeStopper interface {
	StopNode(ctx context.Context, ref Ref, node string) error
	StartNode(ctx context.Context, ref Ref, node string) error
}

// ComponentStopper stops and starts a control-plane component, such as
// kube-controller-manager, on every replica (control.StopComponent).
type ComponentStopper interface {
	StopComponent(ctx context.Context, ref Ref, component string) error
	StartComponent(ctx context.Context, ref Ref, component string) error
}

// MemberStopper makes a federation member unreachable, and reachable again (control.StopMember).
type MemberStopper interface {
	StopMember(ctx context.Context, ref Ref, member string) error
	StartMember(ctx context.Context, ref Ref, member string) error
}

// DiskManager is the cloud's own view of a disk, by CSI volume handle (control.PodDisks).
type DiskManager interface {
	Disk(ctx context.Context, ref Ref, handle string) (control.Disk, error)
	// DetachDisk succeeds when the disk is already detached.
	DetachDisk(ctx context.Context, ref Ref, handle, node string) error
}

// Upgrader moves a cluster to a later version: the control plane replica by replica,
// then the nodes, each drained in turn. Its error names the component that failed.
type Upgrader interface {
	Upgrade(ctx context.Context, ref Ref, to Upgrade) error
}

// Upgrade is what an Upgrader is asked for.
type Upgrade struct {
	// Spec is what Up would be given for the new version.
	Spec Spec `json:"spec"`
	// ControlPlaneOnly leaves the nodes at their version.
	ControlPlaneOnly bool `json:"controlPlaneOnly,omitempty"`
}

// Expirer has a cluster that ends by itself at Ref.Expires.
type Expirer interface {
	// SetExpiry moves that time to ref.Expires.
	SetExpiry(ctx context.Context, ref Ref) error
}
