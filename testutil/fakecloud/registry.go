package fakecloud

import (
	"slices"
	"strings"
)

// published reports whether the Kubernetes project's registry has an image of the two clouds.
// The tags are those in the lists that fill it, or that others pin by digest, for the minor versions that we install.
func published(image string) bool {
	name, tag, _ := strings.Cut(strings.TrimPrefix(image, "registry.k8s.io/"), ":")
	tags, known := map[string]string{
		"cloud-provider-gcp/cloud-controller-manager": "v30.0.0 v32.2.5 v33.1.1 v33.4.0 " +
			"v34.0.0 v34.1.0 v34.2.0 v35.0.0 v35.0.2 v36.0.7 v37.0.1",
		"cloud-provider-gcp/gcp-compute-persistent-disk-csi-driver": "v1.17.15 v1.22.0 v1.22.1",
		"provider-aws/cloud-controller-manager": "v1.31.9 v1.32.8 v1.33.4 v1.34.0 v1.34.2 " +
			"v1.34.3 v1.35.0 v1.35.2 v1.36.1 v1.37.0",
		"provider-aws/aws-ebs-csi-driver": "v1.50.0 v1.50.3 v1.51.2",
	}[name]
	return !known || slices.Contains(strings.Fields(tags), tag)
}
