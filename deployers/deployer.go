// Package deployers is the contract between the runner and whatever makes clusters.
//
// It grows by new struct fields and new optional interfaces, never by a new method
// of an existing interface. So name the fields in a literal.
package deployers

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/kubetest/kubetest/deployers/control"
)

// Deployer creates and removes clusters. It keeps no state in memory: any call
// may come from another process than the one before. Further abilities are the
// optional interfaces of this package.
type Deployer interface {
	// Up returns when the cluster is usable. If it fails it leaves what it
	// made for CollectLogs and Down. It returns promptly once ctx ends.
	Up(ctx context.Context, ref Ref, want Spec) (Cluster, error)
	// Down removes what Up made under ref, however far Up got, and nothing
	// else. It is repeatable, and an absent cluster is success.
	Down(ctx context.Context, ref Ref) error
}

// ErrBuild is wrapped by an Up that builds Kubernetes first, and fails at that.
var ErrBuild = errors.New("the build failed")

// Ref identifies a cluster. It is fixed and saved before Up, so that another
// process can undo an Up that never returned.
type Ref struct {
	Deployment string `json:"deployment"`
	Name       string `json:"name"`
	// ID is unique to this one creation, even when Name is reused. It is lower-case
	// letters and digits: label resources with it, and make it the proc Owner of daemons.
	ID string `json:"id"`
	// StateDir is private, exists before Up and is removed after Down succeeds.
	StateDir string `json:"stateDir"`
	// Expires is when a sweep from any machine may remove the cluster, and when one
	// that is an Expirer ends by itself. Zero means never.
	Expires time.Time `json:"expires"`
	Options Options   `json:"options,omitempty"`
	Lease   *Lease    `json:"lease,omitempty"`
}

// Kubeconfig is where Up writes the administrator's kubeconfig.
func (r Ref) Kubeconfig() string { return filepath.Join(r.StateDir, "kubeconfig") }

// Spec is the cluster that the user asked for.
type Spec struct {
	// Nodes is --nodes; 0 asks for the deployer's default.
	Nodes int `json:"nodes,omitempty"`
	// NoNodes is --nodes=0: a control plane alone.
	NoNodes bool `json:"noNodes,omitempty"`
	// BareNode asks a NodeTester for one node with a container runtime, and no cluster.
	BareNode bool `json:"bareNode,omitempty"`
	// Version is the Kubernetes version, such as v1.34.3.
	Version string `json:"version,omitempty"`
	// VersionChosen says that the user asked for Version, which is otherwise our default.
	VersionChosen bool `json:"versionChosen,omitempty"`
	// ReleaseURL is where Version's files are published: ReleaseURL/bin/OS/ARCH/NAME.
	// It is empty for a local build.
	ReleaseURL string `json:"releaseURL,omitempty"`
	// SourceTree is the Kubernetes tree of --build.
	SourceTree string `json:"sourceTree,omitempty"`
	// Binaries holds the path of each name that BinaryUser asked for.
	Binaries map[string]string `json:"binaries,omitempty"`
	// CacheDir may hold what is worth keeping between clusters. Runs share it, and it can vanish.
	CacheDir string `json:"cacheDir,omitempty"`
	// Simulate matters to deployers whose nodes are hollow.
	Simulate Simulation `json:"simulate,omitzero"`
	// Images names the images that an ImageLoader will be given after Up.
	Images []string `json:"images,omitempty"`
}

// Cluster is what Up made. Its kubeconfig is at Ref.Kubeconfig.
type Cluster struct {
	// NoAPI says that there is no API server to check; tests get an empty kubeconfig.
	NoAPI    bool              `json:"noAPI,omitempty"`
	Features []control.Feature `json:"features,omitempty"`
	// Timeouts holds the allowances that differ from control.DefaultTimeouts.
	Timeouts control.Timeouts `json:"timeouts,omitzero"`
	// Zones lists where nodes and control-plane replicas can be placed.
	Zones      []string            `json:"zones,omitempty"`
	Federation *control.Federation `json:"federation,omitempty"`
	// Env holds NAME=VALUE entries that tests need to reach this cluster.
	Env []string `json:"env,omitempty"`
	// Metadata is added to the metadata.json of each run that uses the cluster.
	Metadata map[string]string `json:"metadata,omitempty"`
}
