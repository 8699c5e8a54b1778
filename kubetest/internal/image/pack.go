package image

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// content is an image whose layers are uncompressed files. The library's own writer would
// compress them, which takes longer than the rest of an edit loop and gains nothing on one machine.
type content struct {
	config []byte
	arch   string
	layers []layer
}

func (c content) diffIDs() (ids []v1.Hash) {
	for _, l := range c.layers {
		ids = append(ids, l.diffID)
	}
	return ids
}

type layer struct {
	file   string
	diffID v1.Hash
}

// newLayer stores what write produces in dir.
func newLayer(dir string, write func(io.Writer) error) (layer, error) {
	file, err := os.CreateTemp(dir, "layer-")
	if err != nil {
		return layer{}, err
	}
	hash := sha256.New()
	err = errors.Join(write(io.MultiWriter(file, hash)), file.Close())
	return layer{file.Name(), v1.Hash{Algorithm: "sha256", Hex: fmt.Sprintf("%x", hash.Sum(nil))}}, err
}

// pack writes the image as "docker save" would.
func (c content) pack(ctx context.Context, tag, path string) (err error) {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	packed := tar.NewWriter(file)
	defer func() { err = errors.Join(err, packed.Close(), file.Close()) }()
	entry := tarball.Descriptor{Config: fmt.Sprintf("%x.json", sha256.Sum256(c.config)), RepoTags: []string{tag}, Layers: []string{}}
	for _, l := range c.layers {
		name := l.diffID.Hex + ".tar"
		if !slices.Contains(entry.Layers, name) {
			if err := errors.Join(ctx.Err(), addFile(packed, name, 0o644, l.file)); err != nil {
				return err
			}
		}
		entry.Layers = append(entry.Layers, name)
	}
	manifest, err := json.Marshal(tarball.Manifest{entry})
	if err != nil {
		return err
	}
	return errors.Join(addBytes(packed, entry.Config, c.config), addBytes(packed, "manifest.json", manifest))
}

func addBytes(to *tar.Writer, name string, data []byte) error {
	if err := to.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(data))}); err != nil {
		return err
	}
	_, err := to.Write(data)
	return err
}

func addFile(to *tar.Writer, name string, mode int64, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := to.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: info.Size()}); err != nil {
		return err
	}
	_, err = io.Copy(to, file)
	return err
}
