package image

import (
	"context"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

// CheckRegistry checks a value of --image-registry. It must name its host, so that nothing goes to Docker Hub by accident.
func CheckRegistry(registry string) error {
	host, _, _ := strings.Cut(registry, "/")
	_, err := name.NewRepository(strings.TrimSuffix(registry, "/") + "/image")
	if err != nil || strings.Contains(registry, "://") || !strings.ContainsAny(host, ".:") && host != "localhost" {
		return usage.Errorf("--image-registry=%s: want HOST or HOST/PATH, such as registry.example.com/team", registry)
	}
	return nil
}

// Push uploads an image below registry, with the credentials of "docker login", and returns its
// name there. The tag comes from the content, so runs cannot replace each other's images.
func Push(ctx context.Context, image deployers.Image, registry string) (string, error) {
	if err := CheckRegistry(registry); err != nil {
		return "", err
	}
	pushed := fmt.Sprintf("%s/%s:%s", strings.TrimSuffix(registry, "/"), ShortName(image.Name), contentTag(image.Digest))
	if err := push(ctx, image.Archive, pushed); err != nil {
		return "", events.Classify(events.Infrastructure, fmt.Errorf("push the image %s to %s: %w", image.Name, pushed, err))
	}
	return pushed, nil
}

func push(ctx context.Context, archive, to string) error {
	tag, err := name.NewTag(to)
	if err != nil {
		return err
	}
	image, err := tarball.ImageFromPath(archive, nil)
	if err != nil {
		return err
	}
	return remote.Write(tag, image, remoteOptions(ctx)...)
}

// PushedID asks the registry for the ID of the image NAME@DIGEST.
func PushedID(ctx context.Context, reference string) (string, error) {
	digest, err := name.NewDigest(reference)
	if err != nil {
		return "", err
	}
	image, err := remote.Image(digest, remoteOptions(ctx)...)
	if err != nil {
		return "", err
	}
	id, err := image.ConfigName()
	return id.String(), err
}

func remoteOptions(ctx context.Context) []remote.Option {
	return []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain), remote.WithUserAgent("kubetest")}
}
