package deployers

import (
	"context"
	"path/filepath"
)

// Image is a container image that the user supplied with --image.
type Image struct {
	// Name is how manifests refer to it, such as controller:latest.
	Name string `json:"name"`
	// Archive is a tar file in the format of "docker save", which holds this one image under Name.
	Archive string `json:"archive"`
	// Digest, as sha256:HEX, is that of the image's configuration. It changes when the content does.
	Digest string `json:"digest"`
	// Arch is its architecture, as GOARCH names it.
	Arch string `json:"arch,omitempty"`
	// Covered says that its program writes coverage data to CoverMount. A loader that can
	// gives its containers the cluster's CoverDir there, also if their root is read-only.
	Covered bool `json:"covered,omitempty"`
}

// CoverMount is where the containers of a Covered image have CoverDir.
const CoverMount = "/dev/kubetest-cover"

// CoverDir is a directory of this machine that any user may write to. It exists before a Covered image is loaded.
func (r Ref) CoverDir() string { return filepath.Join(r.StateDir, "shared", "cover") }

// ImageLoader hands images to a cluster's nodes without a registry.
type ImageLoader interface {
	// LoadImages returns when every new pod that names one of the images gets it, whatever
	// its pull policy. An image replaces an earlier one of its name; running pods keep theirs.
	LoadImages(ctx context.Context, ref Ref, images []Image) error
}

// ImageResolver looks into nodes whose pods report an image by the digest of a manifest.
type ImageResolver interface {
	// ImageID returns the digest of the configuration of the image NAME@DIGEST, or "" if the node does not have it.
	ImageID(ctx context.Context, ref Ref, node, image string) (string, error)
}

// ImageReloader is a deployer whose own options put images into the nodes.
type ImageReloader interface {
	// HasImages reports whether ref's options name any. It does no I/O.
	HasImages(ref Ref) bool
	// ImagesKey changes when one of them does. The cluster need not be up.
	ImagesKey(ctx context.Context, ref Ref) (string, error)
	// ReloadImages loads those that have changed, and returns the name and the digest of each.
	ReloadImages(ctx context.Context, ref Ref) ([]Image, error)
}
