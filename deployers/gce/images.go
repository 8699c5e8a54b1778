package gce

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/api/compute/v1"

	"github.com/kubetest/kubetest/deployers/internal/google"
)

// images are fixed at Up, so that a machine added later matches the others.
type images struct {
	Replica string `json:"replica"`
	Worker  string `json:"worker"`
}

func isImage(value string) error {
	if value == "gci" || value == "cos" || strings.HasPrefix(value, "cos-") {
		return errors.New("the startup script cannot install kubeadm on Container-Optimized OS; leave this out to get Ubuntu")
	}
	return google.IsName(value)
}

func (c instances) findImages(ctx context.Context) (found images, err error) {
	options := c.Ref.Options
	if found.Worker, err = c.findImage(ctx, options["node-image"]); err != nil {
		return found, err
	}
	if found.Replica = found.Worker; options["master-image"] != options["node-image"] {
		found.Replica, err = c.findImage(ctx, options["master-image"])
	}
	return found, err
}

func (c instances) findImage(ctx context.Context, name string) (string, error) {
	project := c.Ref.Options["image-project"]
	var image *compute.Image
	var err error
	if name == "" || name == "ubuntu" { // the old flags name a distribution
		name = c.Ref.Options["image-family"]
		image, err = google.Get(ctx, c.Project, c.Compute.Images.GetFromFamily(project, name))
	} else {
		image, err = google.Get(ctx, c.Project, c.Compute.Images.Get(project, name))
	}
	if err != nil {
		return "", fmt.Errorf("look up the image %s in %s: %w", name, project, err)
	}
	return "projects/" + project + "/global/images/" + image.Name, nil
}
