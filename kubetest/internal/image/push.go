package image

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/sync/errgroup"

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

// Pushed is an image in a registry.
type Pushed struct {
	// Name ends in its tag, and Manifest is the digest of its manifest.
	Name, Manifest string
}

// Push uploads an image below registry, with the credentials of "docker login", and returns its name there.
// The tag comes from the content, so runs cannot replace each other's images, and those on one cluster can share a workload.
// A second tag, which ends in the cluster's ID, is its claim to the first. Each has a manifest, since registries delete by digest.
// record gets the claim and then the image, each before it exists, and only once the registry has taken the layers.
func Push(ctx context.Context, image deployers.Image, registry, clusterID string, record func(Pushed) error) (string, error) {
	if err := CheckRegistry(registry); err != nil {
		return "", err
	}
	pushed := fmt.Sprintf("%s/%s:%s", strings.TrimSuffix(registry, "/"), ShortName(image.Name), contentTag(image.Digest))
	if err := push(ctx, image.Archive, pushed, clusterID, record); err != nil {
		return "", events.Classify(events.Infrastructure, fmt.Errorf("push the image %s to %s: %w", image.Name, pushed, err))
	}
	return pushed, nil
}

func push(ctx context.Context, archive, to, clusterID string, record func(Pushed) error) error {
	tag, err := name.NewTag(to)
	if err != nil {
		return err
	}
	image, err := tarball.ImageFromPath(archive, nil)
	if err != nil {
		return err
	}
	pusher, err := remote.NewPusher(remoteOptions(ctx)...)
	if err != nil {
		return err
	}
	if err := uploadBlobs(ctx, pusher, tag.Repository, image); err != nil {
		return err
	}
	for _, tag := range []name.Tag{tag.Tag(tag.TagStr() + "-" + clusterID), tag} {
		manifest, err := manifestFor(image, tag)
		if err != nil {
			return err
		}
		if err := record(Pushed{tag.Name(), fmt.Sprintf("sha256:%x", sha256.Sum256(manifest))}); err != nil {
			return err
		}
		if err := pusher.Put(ctx, tag, manifest); err != nil {
			return err
		}
	}
	return nil
}

func uploadBlobs(ctx context.Context, pusher *remote.Pusher, to name.Repository, image v1.Image) error {
	layers, err := image.Layers()
	if err != nil {
		return err
	}
	config, err := partial.ConfigLayer(image)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for _, blob := range append(layers, config) {
		group.Go(func() error { return pusher.Upload(ctx, to, blob) })
	}
	return group.Wait()
}

// rawManifest is sent as it is, with Docker's media type.
type rawManifest []byte

func (m rawManifest) RawManifest() ([]byte, error) { return m, nil }

// manifestFor annotates the manifest alone. mutate.Annotations would encode the configuration anew, and so change the image's ID.
func manifestFor(image v1.Image, tag name.Tag) (rawManifest, error) {
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	own := *manifest
	own.Annotations = map[string]string{"io.kubetest.tag": tag.TagStr()}
	return json.Marshal(own)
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
