// Package registrytest serves images to tests, as a registry mirror does.
package registrytest

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Mirror is a registry that can only be read. Its layers stay in their archive, as they are.
type Mirror struct {
	// manifests are by the path of their URL, and blobs by their digest.
	manifests map[string][]byte
	blobs     map[string]*io.SectionReader
}

// FromArchive returns a mirror of the images in an archive of "docker save" whose layers are not compressed.
func FromArchive(archive string) (*Mirror, error) {
	files, err := index(archive)
	if err != nil {
		return nil, err
	}
	var images tarball.Manifest
	if err := decode(files["manifest.json"], &images); err != nil {
		return nil, fmt.Errorf("%s: %w", archive, err)
	}
	m := &Mirror{manifests: map[string][]byte{}, blobs: map[string]*io.SectionReader{}}
	for _, image := range images {
		if err := m.add(image, files); err != nil {
			return nil, fmt.Errorf("%s: %s: %w", archive, image.RepoTags, err)
		}
	}
	return m, nil
}

// index leaves the archive open.
func index(archive string) (map[string]*io.SectionReader, error) {
	file, err := os.Open(archive)
	if err != nil {
		return nil, err
	}
	files := map[string]*io.SectionReader{}
	for entries := tar.NewReader(file); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		}
		if err != nil {
			return nil, err
		}
		offset, _ := file.Seek(0, io.SeekCurrent)
		files[path.Clean(header.Name)] = io.NewSectionReader(file, offset, header.Size)
	}
}

func rewound(file *io.SectionReader) *io.SectionReader { return io.NewSectionReader(file.Outer()) }

func decode[Value any](file *io.SectionReader, value *Value) error {
	if file == nil {
		return errors.New("a file is missing")
	}
	return json.NewDecoder(rewound(file)).Decode(value)
}

func (m *Mirror) add(image tarball.Descriptor, files map[string]*io.SectionReader) error {
	var config v1.ConfigFile
	if err := decode(files[image.Config], &config); err != nil {
		return err
	}
	blob := func(kind types.MediaType, digest v1.Hash, file string) v1.Descriptor {
		m.blobs[digest.String()] = files[file]
		return v1.Descriptor{MediaType: kind, Digest: digest, Size: files[file].Size()}
	}
	digest, _, err := v1.SHA256(rewound(files[image.Config]))
	if err != nil {
		return err
	}
	manifest := v1.Manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, Config: blob(types.OCIConfigJSON, digest, image.Config)}
	for i, layer := range image.Layers {
		manifest.Layers = append(manifest.Layers, blob(types.OCIUncompressedLayer, config.RootFS.DiffIDs[i], layer))
	}
	raw, err := json.Marshal(manifest)
	if err != nil {
		return err
	}
	for _, text := range image.RepoTags {
		tag, err := name.NewTag(text)
		if err != nil {
			return err
		}
		m.manifests[path.Join("/v2", tag.RepositoryStr(), "manifests", tag.TagStr())] = raw
	}
	return nil
}

func (m *Mirror) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch manifest, blob := m.manifests[r.URL.Path], m.blobs[path.Base(r.URL.Path)]; {
	case manifest != nil:
		w.Header().Set("Content-Type", string(types.OCIManifestSchema1))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(manifest))
	case blob != nil:
		http.ServeContent(w, r, "", time.Time{}, rewound(blob))
	case r.URL.Path != "/v2/":
		http.NotFound(w, r)
	}
}
