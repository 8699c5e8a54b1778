package pull

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	// largestManifest is the limit of the distribution specification.
	largestManifest = 4 << 20
	// A registry gets fewer attempts and less time when the cache can answer in its place.
	offlineAttempts = 3
	offlineAfter    = 10 * time.Second

	digestHeader = "Docker-Content-Digest"
)

// manifest describes an image, or is an index of several.
type manifest struct {
	raw       []byte
	digest    v1.Hash
	mediaType types.MediaType
}

func parseManifest(raw []byte) (m manifest, err error) {
	var fields struct {
		MediaType types.MediaType
		Manifests []struct{}
	}
	if err := json.Unmarshal(raw, &fields); err != nil {
		return m, fmt.Errorf("the manifest is not JSON: %w", err)
	}
	m = manifest{raw: raw, mediaType: fields.MediaType}
	switch { // only OCI's formats may leave their type out
	case m.mediaType != "":
	case fields.Manifests != nil:
		m.mediaType = types.OCIImageIndex
	default:
		m.mediaType = types.OCIManifestSchema1
	}
	m.digest, _, err = v1.SHA256(bytes.NewReader(raw))
	return m, err
}

// manifest returns the one of a digest or a tag.
func (r *repository) manifest(ctx context.Context, identifier string) (m manifest, err error) {
	digest, err := v1.NewHash(identifier)
	if err != nil {
		return r.tagged(ctx, identifier)
	}
	if m, found := r.cache.manifest(digest); found {
		return m, nil
	}
	err = r.retry(ctx, attempts, func() error {
		m, err = r.fetchManifest(ctx, identifier, identifier)
		return err
	})
	return m, err
}

// tagged falls back on what a tag last meant, unless the registry says that the tag is gone or not ours to have.
func (r *repository) tagged(ctx context.Context, tag string) (m manifest, err error) {
	reference, limit, asking := fullName(r.origin)+":"+tag, attempts, ctx
	last, cached := r.cache.tagged(reference)
	if cached {
		var cancel context.CancelFunc
		asking, cancel = context.WithTimeoutCause(ctx, offlineAfter, fmt.Errorf("no answer within %v", offlineAfter))
		defer cancel()
		limit = offlineAttempts
	}
	err = r.retry(asking, limit, func() error {
		m, err = r.resolve(asking, tag)
		return err
	})
	switch {
	case err == nil:
		return m, r.cache.putTag(reference, m.digest)
	case cached && ctx.Err() == nil && !isFinal(err):
		r.log().Warn(fmt.Sprintf("using the cached image %s, which may be out of date: its registry cannot be reached: %v", reference, err))
		return last, nil
	}
	return m, err
}

// resolve begins with HEAD, which Docker Hub does not count against its limit.
func (r *repository) resolve(ctx context.Context, tag string) (manifest, error) {
	response, err := r.request(ctx, http.MethodHead, "manifests/"+tag, acceptManifests())
	if err != nil {
		return manifest{}, err
	}
	_ = response.Body.Close()
	announced := response.Header.Get(digestHeader)
	if digest, err := v1.NewHash(announced); err == nil {
		if m, found := r.cache.manifest(digest); found {
			return m, nil
		}
	}
	return r.fetchManifest(ctx, tag, announced)
}

// fetchManifest checks the manifest against a digest, unless that is empty.
func (r *repository) fetchManifest(ctx context.Context, identifier, digest string) (manifest, error) {
	response, err := r.request(ctx, http.MethodGet, "manifests/"+identifier, acceptManifests())
	if err != nil {
		return manifest{}, err
	}
	defer response.Body.Close()
	raw, err := io.ReadAll(io.LimitReader(response.Body, largestManifest))
	if err != nil {
		return manifest{}, err
	}
	m, err := parseManifest(raw)
	if err != nil {
		return m, err
	}
	if digest != "" && digest != m.digest.String() {
		return m, fmt.Errorf("%w: the manifest should have %s, and has %s", errDigest, digest, m.digest)
	}
	return m, r.cache.putManifest(m)
}

func acceptManifests() http.Header {
	return http.Header{"Accept": {strings.Join([]string{
		string(types.OCIImageIndex), string(types.OCIManifestSchema1),
		string(types.DockerManifestList), string(types.DockerManifestSchema2),
	}, ", ")}}
}
