// Package pull fetches images from registries into a cache that all runs and clusters share.
// It retries, resumes broken layers, and hands over only what matches its digest.
package pull

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/sync/errgroup"
)

// parallelLayers is what Docker and containerd use.
const parallelLayers = 3

// Puller pulls images. Only CacheDir is required. It is safe for concurrent use, also by several processes.
type Puller struct {
	// CacheDir is kubetest's cache, in which a Puller has a directory of its own.
	CacheDir string
	// Mirror, if set, is the URL of the registry that serves every image, by its path.
	Mirror string
	// Logins are tried before those of "docker login".
	Logins []Login
	// Log gets an Info line for each retry, and a Warn when a tag is taken from the cache because its registry fails.
	Log *slog.Logger
	// Progress is told how much has arrived of the layers that the cache lacks. It is not called if there are none.
	Progress func(image string, done, total int64)
}

// Image is an image whose every part is in the cache.
type Image struct {
	v1.Image
	// Source is REPOSITORY@DIGEST of what the reference named, which may be an index.
	Source string
	// Bytes is the size of its layers as they are stored.
	Bytes int64
}

// CheckMirror refuses a value that cannot be Puller.Mirror.
func CheckMirror(mirror string) error {
	if mirror == "" {
		return nil
	}
	address, err := url.Parse(mirror)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" || address.RawQuery != "" {
		return errors.New("want the URL of a registry, such as http://127.0.0.1:5000 or https://mirror.example.com")
	}
	if address.User != nil {
		return errors.New("the URL may not hold credentials; use docker login")
	}
	return nil
}

// Image returns the image for Linux on an architecture. It asks the registry what a tag means now.
func (p Puller) Image(ctx context.Context, reference, arch string) (*Image, error) {
	parsed, err := name.ParseReference(reference)
	if err != nil {
		return nil, err
	}
	r, err := p.open(parsed.Context())
	if err != nil {
		return nil, err
	}
	defer r.close()
	top, err := r.manifest(ctx, parsed.Identifier())
	if err != nil {
		return nil, fmt.Errorf("failed to resolve reference %q: %w", reference, err)
	}
	own, err := r.forPlatform(ctx, top, arch)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", reference, err)
	}
	parts, err := v1.ParseManifest(bytes.NewReader(own.raw))
	if err != nil || parts.Config.Digest.Hex == "" {
		return nil, fmt.Errorf("%s is not a container image: its manifest is of the type %s", reference, own.mediaType)
	}
	if err := r.blobs(ctx, reference, append(slices.Clip(parts.Layers), parts.Config)); err != nil {
		return nil, fmt.Errorf("failed to pull %q: %w", reference, err)
	}
	image := &Image{Source: fullName(parsed.Context()) + "@" + top.digest.String()}
	for _, layer := range parts.Layers {
		image.Bytes += layer.Size
	}
	image.Image, err = partial.CompressedToImage(cachedImage{r.cache, own, parts})
	return image, err
}

// fullName spells a repository as a node does.
func fullName(repository name.Repository) string {
	if repository.RegistryStr() == name.DefaultRegistry {
		return "docker.io/" + repository.RepositoryStr()
	}
	return repository.Name()
}

func (p Puller) log() *slog.Logger { return cmp.Or(p.Log, slog.New(slog.DiscardHandler)) }

// forPlatform follows an index to its image.
func (r *repository) forPlatform(ctx context.Context, m manifest, arch string) (manifest, error) {
	if !m.mediaType.IsIndex() {
		return m, nil
	}
	index, err := v1.ParseIndexManifest(bytes.NewReader(m.raw))
	if err != nil {
		return m, err
	}
	for _, entry := range index.Manifests {
		if entry.Platform == nil || entry.Platform.Satisfies(v1.Platform{OS: "linux", Architecture: arch}) {
			return r.manifest(ctx, entry.Digest.String())
		}
	}
	return m, fmt.Errorf("no match for platform in manifest: there is no image for linux/%s", arch)
}

// blobs brings into the cache those that it lacks.
func (r *repository) blobs(ctx context.Context, image string, wanted []v1.Descriptor) error {
	missing := slices.DeleteFunc(wanted, func(blob v1.Descriptor) bool { return r.cache.has(blob.Digest) })
	var (
		mu          sync.Mutex
		done, total int64
	)
	for _, blob := range missing {
		total += blob.Size
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLayers)
	for _, blob := range missing {
		var counted int64
		count := func(arrived int64) {
			mu.Lock()
			defer mu.Unlock()
			done += arrived - counted
			if counted = arrived; r.Progress != nil {
				r.Progress(image, done, total)
			}
		}
		group.Go(func() error {
			defer count(blob.Size)
			return r.blob(ctx, blob.Digest, blob.Size, count)
		})
	}
	return group.Wait()
}

// cachedImage is a partial.CompressedImageCore.
type cachedImage struct {
	cache    cache
	manifest manifest
	parts    *v1.Manifest
}

func (i cachedImage) RawManifest() ([]byte, error)        { return i.manifest.raw, nil }
func (i cachedImage) MediaType() (types.MediaType, error) { return i.manifest.mediaType, nil }

func (i cachedImage) RawConfigFile() ([]byte, error) {
	return os.ReadFile(i.cache.blobPath(i.parts.Config.Digest))
}

func (i cachedImage) LayerByDigest(digest v1.Hash) (partial.CompressedLayer, error) {
	for _, blob := range append(slices.Clip(i.parts.Layers), i.parts.Config) {
		if blob.Digest == digest {
			return cachedLayer{blob, i.cache.blobPath(digest)}, nil
		}
	}
	return nil, fmt.Errorf("the image has no layer %s", digest)
}

type cachedLayer struct {
	blob v1.Descriptor
	path string
}

func (l cachedLayer) Digest() (v1.Hash, error)            { return l.blob.Digest, nil }
func (l cachedLayer) Size() (int64, error)                { return l.blob.Size, nil }
func (l cachedLayer) MediaType() (types.MediaType, error) { return l.blob.MediaType, nil }
func (l cachedLayer) Compressed() (io.ReadCloser, error)  { return os.Open(l.path) }
