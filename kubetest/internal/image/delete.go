package image

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"golang.org/x/sync/errgroup"
)

// ErrStays marks an image that may not be deleted, so that trying again is of no use.
var ErrStays = errors.New("it may not be deleted")

// ourTag matches the tags that Push gives, each of which has a manifest of its own.
var ourTag = regexp.MustCompile(`^kubetest-[0-9a-f]{16}(-k[a-z2-7]{11})?$`)

// Delete removes a manifest and its tag, unless they are gone or a cluster still claims them. The layers are left to the registry.
// The error is ErrStays if the registry refuses, or if somebody has given the manifest another tag, which would go with it.
func Delete(ctx context.Context, pushed Pushed) error {
	tag, err := name.NewTag(pushed.Name)
	if err != nil {
		return err
	}
	puller, err := remote.NewPuller(remoteOptions(ctx)...)
	if err != nil {
		return err
	}
	if err = (deletion{puller, tag, tag.Digest(pushed.Manifest)}).run(ctx); refused(err) {
		return fmt.Errorf("%w: %w", ErrStays, err)
	}
	return err
}

type deletion struct {
	puller   *remote.Puller
	tag      name.Tag
	manifest name.Digest
}

func (d deletion) run(ctx context.Context) error {
	if there, err := d.isAt(ctx, d.manifest); !there {
		return err
	}
	tags, err := d.puller.List(ctx, d.tag.Repository)
	if err != nil {
		return err
	}
	claims := func(other string) bool {
		return strings.HasPrefix(other, d.tag.TagStr()+"-") && ourTag.MatchString(other)
	}
	if slices.ContainsFunc(tags, claims) {
		return nil
	}
	if err := d.checkOtherTags(ctx, tags); err != nil {
		return err
	}
	// Artifact Registry keeps a manifest that has a tag. Distribution refuses to delete a tag, and drops it with the manifest.
	tagged, err := d.isAt(ctx, d.tag)
	if tagged {
		err = remote.Delete(d.tag, remoteOptions(ctx)...)
	}
	if err != nil && !refused(err) {
		return err
	}
	err = remote.Delete(d.manifest, remoteOptions(ctx)...)
	if refused(err) { // it may have gone with its tag
		if there, err := d.isAt(ctx, d.manifest); !there {
			return err
		}
	}
	return err
}

func (d deletion) checkOtherTags(ctx context.Context, tags []string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for _, other := range tags {
		if ourTag.MatchString(other) {
			continue
		}
		group.Go(func() error {
			same, err := d.isAt(ctx, d.tag.Tag(other))
			if same {
				return fmt.Errorf("%w: somebody has tagged it %s", ErrStays, other)
			}
			return err
		})
	}
	return group.Wait()
}

// isAt reports whether a reference leads to the manifest.
func (d deletion) isAt(ctx context.Context, reference name.Reference) (bool, error) {
	found, err := d.puller.Head(ctx, reference)
	if statusOf(err) == http.StatusNotFound {
		return false, nil
	}
	return err == nil && found.Digest.String() == d.manifest.DigestStr(), err
}

// refused reports whether a registry gave an answer that it would give again.
func refused(err error) bool {
	status := statusOf(err)
	return status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests ||
		status == http.StatusNotImplemented
}

// statusOf returns 0 for an error that is no answer of a registry.
func statusOf(err error) int {
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		return answer.StatusCode
	}
	return 0
}
