package gce

import (
	"context"
	"errors"
	"fmt"
	"strings"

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
	images := "projects/" + project + "/global/images/"
	at := images + name
	if name == "" || name == "ubuntu" { // the old flags name a distribution
		name = c.Ref.Options["image-family"]
		at = images + "family/" + name
	}
	image, err := google.Get[described](ctx, c.Project, at)
	if err != nil {
		return "", fmt.Errorf("look up the image %s in %s: %w", name, project, err)
	}
	return images + image.Name, nil
}
