package image

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/testutil/registrytest"
)

// pushTwice pushes one image for two clusters. refuse gives the status for the deletion of a tag or digest, or 0 to allow it.
func pushTwice(t *testing.T, refuse func(isTag bool) int) (ours, theirs []Pushed, built deployers.Image) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	images := registrytest.DropsTags(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodDelete {
			if status := refuse(!strings.HasPrefix(path.Base(r.URL.Path), "sha256:")); status != 0 {
				w.WriteHeader(status)
				return
			}
		}
		images.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	b := newBuilder(t)
	check(t, tarball.WriteToFile(b.Dir+"/app.tar", name.MustParseReference("app"), randomImage(t, runtime.GOARCH)))
	built, _ = build(t, b, "app.tar")
	for id, into := range map[string]*[]Pushed{"kaaaaaaaaaaa": &ours, "kbbbbbbbbbbb": &theirs} {
		_, err := Push(t.Context(), built, server.Listener.Addr().String(), id, func(pushed Pushed) error {
			if *into = append(*into, pushed); strings.HasSuffix(pushed.Name, id) && (has(t, pushed.Name) || has(t, byDigest(pushed))) {
				t.Error("it was pushed before it was recorded")
			}
			return nil
		})
		check(t, err)
	}
	return ours, theirs, built
}

func byDigest(pushed Pushed) string { return pushed.Name + "@" + pushed.Manifest }

func has(t *testing.T, text string) bool {
	reference, err := name.ParseReference(text)
	check(t, err)
	_, err = remote.Head(reference, remote.WithContext(t.Context()))
	return err == nil
}

func TestAnImageGoesWithTheLastClaimToIt(t *testing.T) {
	var untagged atomic.Bool
	for kind, c := range map[string]struct {
		refuse func(isTag bool) int
		want   error
	}{
		"tag first": {refuse: func(isTag bool) int {
			if untagged.CompareAndSwap(false, isTag); !untagged.Load() {
				return http.StatusBadRequest
			}
			return 0
		}},
		"digest only": {refuse: func(isTag bool) int { return map[bool]int{true: http.StatusMethodNotAllowed}[isTag] }},
		"disabled":    {func(bool) int { return http.StatusMethodNotAllowed }, ErrStays},
		"denied":      {func(bool) int { return http.StatusForbidden }, ErrStays},
		"no route":    {func(bool) int { return http.StatusNotFound }, ErrStays},
	} {
		t.Run(kind, func(t *testing.T) {
			ours, theirs, built := pushTwice(t, c.refuse)
			for _, pushed := range slices.Concat(ours, ours) {
				if err := Delete(t.Context(), pushed); err != nil && !errors.Is(err, c.want) {
					t.Fatalf("got %v, want %v", err, c.want)
				}
			}
			if id, err := PushedID(t.Context(), byDigest(theirs[1])); id != built.Digest || !has(t, theirs[1].Name) {
				t.Errorf("the other cluster's image has lost its tag, or has the ID %q: %v", id, err)
			}
			if err := errors.Join(Delete(t.Context(), theirs[0]), Delete(t.Context(), theirs[1])); !errors.Is(err, c.want) {
				t.Fatalf("got %v, want %v", err, c.want)
			}
			for _, pushed := range slices.Concat(ours, theirs) {
				if stays := has(t, byDigest(pushed)); stays != (c.want != nil) {
					t.Errorf("whether %s stays is %v", pushed.Name, stays)
				}
			}
		})
	}
}

func TestDeleteLeavesThePersonsTags(t *testing.T) {
	ours, theirs, _ := pushTwice(t, func(bool) int { return 0 })
	promoted, moved := ours[0], theirs[0]
	tag, err := name.NewTag(promoted.Name)
	check(t, err)
	found, err := remote.Get(tag, remote.WithContext(t.Context()))
	check(t, err)
	check(t, remote.Tag(tag.Tag("v1"), found, remote.WithContext(t.Context())))
	if err := Delete(t.Context(), promoted); !errors.Is(err, ErrStays) || !has(t, byDigest(promoted)) {
		t.Errorf("deleting an image with a second tag gives %v", err)
	}
	tag, err = name.NewTag(moved.Name)
	check(t, errors.Join(err, remote.Write(tag, randomImage(t, runtime.GOARCH), remote.WithContext(t.Context()))))
	if check(t, Delete(t.Context(), moved)); !has(t, moved.Name) || has(t, byDigest(moved)) {
		t.Error("a tag that leads to another image must stay, and the manifest go")
	}
}
