// Package images unpacks pulled images, and the archives of "docker save", into directories that containers run on.
package images

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/kubetest/kubetest/deployers/local/pods/sandbox"
)

// Image is an unpacked image. It does not change.
type Image struct {
	// ID is the digest of its configuration or, if it was pulled, REPOSITORY@DIGEST.
	ID     string
	Root   string
	Config v1.Config
	files  map[string]ownership // by absolute path in the image
	// users counts the names and the pods that hold the image. Store.mu guards it.
	users int

	owning sync.Mutex
	// host is nil while all files are this process's.
	host  *sandbox.Host
	owned bool
}

// Store holds each image once, for as long as it has a name or a user.
type Store struct {
	dir     string
	loading sync.Mutex // held throughout a load

	mu sync.Mutex
	// A name means an image that was loaded, rather than one that was pulled.
	byName, pulled map[string]*Image
	byID           map[string]*Image
}

// NewStore returns an empty store, which makes dir when it needs it.
func NewStore(dir string) *Store {
	return &Store{dir: dir, byName: map[string]*Image{}, pulled: map[string]*Image{}, byID: map[string]*Image{}}
}

// Load gives a name to the image of an archive, which it unpacks unless it has that content already.
func (s *Store) Load(ctx context.Context, imageName, archive string) error {
	source, err := tarball.ImageFromPath(archive, nil)
	if err != nil {
		return fmt.Errorf("read %s: %w", archive, err)
	}
	id, err := source.ConfigName()
	if err != nil {
		return err
	}
	return s.add(ctx, s.byName, imageName, id.String(), source)
}

// AddPulled is Load for an image from a registry.
func (s *Store) AddPulled(ctx context.Context, imageName, id string, source v1.Image) error {
	return s.add(ctx, s.pulled, imageName, id, source)
}

// HasPulled says whether AddPulled was given this name.
func (s *Store) HasPulled(imageName string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pulled[canonical(imageName)] != nil
}

func (s *Store) add(ctx context.Context, names map[string]*Image, imageName, id string, source v1.Image) error {
	reference, err := name.ParseReference(imageName)
	if err != nil {
		return err
	}
	s.loading.Lock()
	defer s.loading.Unlock()
	image := s.hold(s.byID, id)
	if image == nil {
		if image, err = s.unpack(ctx, source); err != nil {
			return err
		}
		image.ID, image.users = id, 1
	}
	s.mu.Lock()
	replaced := names[reference.Name()]
	names[reference.Name()], s.byID[image.ID] = image, image
	s.mu.Unlock()
	if replaced != nil {
		return s.Release(replaced)
	}
	return nil
}

func (s *Store) unpack(ctx context.Context, source v1.Image) (*Image, error) {
	config, err := source.ConfigFile()
	if err != nil {
		return nil, err
	}
	if config.OS != "" && config.OS != "linux" || config.Architecture != "" && config.Architecture != runtime.GOARCH {
		return nil, fmt.Errorf("it is for %s/%s; build it for linux/%s", config.OS, config.Architecture, runtime.GOARCH)
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.MkdirTemp(s.dir, "")
	if err != nil {
		return nil, err
	}
	files, err := unpackLayers(ctx, source, root)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(root))
	}
	root, err = filepath.Abs(root)
	return &Image{Root: root, Config: config.Config, files: files}, err
}

// ID returns the ID of the image that was last loaded under this name. As in a cluster,
// "app", "app:latest" and "docker.io/library/app" are one name.
func (s *Store) ID(imageName string) (id string, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.byName) == 0 { // most clusters, and the largest, have no image
		return "", false
	}
	if image := s.byName[canonical(imageName)]; image != nil {
		return image.ID, true
	}
	return "", false
}

// Acquire returns the image that has this name now, or nil. Its files stay until Release.
func (s *Store) Acquire(imageName string) *Image {
	if image := s.hold(s.byName, canonical(imageName)); image != nil {
		return image
	}
	return s.hold(s.pulled, canonical(imageName))
}

func (s *Store) hold(index map[string]*Image, key string) *Image {
	s.mu.Lock()
	defer s.mu.Unlock()
	image := index[key]
	if image != nil {
		image.users++
	}
	return image
}

// Release undoes Acquire.
func (s *Store) Release(image *Image) error {
	s.mu.Lock()
	image.users--
	unused := image.users == 0
	if unused {
		delete(s.byID, image.ID)
	}
	s.mu.Unlock()
	if unused {
		return image.remove()
	}
	return nil
}

func canonical(imageName string) string {
	reference, err := name.ParseReference(imageName)
	if err != nil {
		return ""
	}
	return reference.Name()
}
