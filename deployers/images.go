package deployers

import "context"

// Image is a container image that the user supplied with --image.
type Image struct {
	// Name is how manifests refer to it, such as controller:latest.
	Name string `json:"name"`
	// Archive is a tar file in the format of "docker save", which holds this one image under Name.
	Archive string `json:"archive"`
	// Digest, as sha256:HEX, is that of the image's configuration. It changes when the content does.
	Digest string `json:"digest"`
}

// ImageLoader hands images to a cluster's nodes without a registry.
type ImageLoader interface {
	// LoadImages returns when every new pod that names one of the images gets it, whatever
	// its pull policy. An image replaces an earlier one of its name; running pods keep theirs.
	LoadImages(ctx context.Context, ref Ref, images []Image) error
}
