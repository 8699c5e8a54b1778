package image

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/kubetest/kubetest/deployers"
)

const (
	ociIndex = "index.json"
	maxImage = 32 << 30
)

var errTooLarge = errors.New("it unpacks to more than 32 GiB")

func (b Builder) fromArchive(ctx context.Context, c *cache, file string) (deployers.Image, error) {
	stamp, err := stampOf(cmp.Or(indexIn(file), file))
	if err != nil {
		return deployers.Image{}, err
	}
	return c.image(ctx, stamp, func() (content, error) { return b.readArchive(ctx, c, file) })
}

// indexIn returns the index of an OCI layout, or "" if dir is none.
func indexIn(dir string) string {
	if index := filepath.Join(dir, ociIndex); exists(index) {
		return index
	}
	return ""
}

// readArchive takes the image out of what "docker save" wrote, or out of an OCI layout, packed or not.
func (b Builder) readArchive(ctx context.Context, c *cache, file string) (content, error) {
	image, err := b.openArchive(ctx, c, file)
	if err != nil {
		return content{}, usagef("read it as an archive of docker save or an OCI layout: %w", err)
	}
	config, err := image.ConfigFile()
	if err != nil {
		return content{}, err
	}
	if config.OS != "linux" || config.Architecture != b.Arch {
		return content{}, usagef("the image is for %s/%s, and the nodes run linux/%s", config.OS, config.Architecture, b.Arch)
	}
	var read content
	if read.config, err = image.RawConfigFile(); err != nil {
		return content{}, err
	}
	layers, err := image.Layers()
	if err != nil {
		return content{}, err
	}
	room := &limitedCopier{ctx, maxImage}
	var found []v1.Hash
	for _, packed := range layers {
		l, err := newLayer(c.work(), func(w io.Writer) error {
			files, err := packed.Uncompressed()
			if err != nil {
				return err
			}
			return errors.Join(room.copy(w, files), files.Close())
		})
		if err != nil {
			return content{}, err
		}
		read.layers, found = append(read.layers, l), append(found, l.diffID)
	}
	if !slices.Equal(found, config.RootFS.DiffIDs) {
		return content{}, usagef("its layers do not match their digests; save the image again")
	}
	return read, nil
}

func (b Builder) openArchive(ctx context.Context, c *cache, file string) (v1.Image, error) {
	if indexIn(file) != "" {
		return b.openLayout(file, c.name)
	}
	file, err := gunzip(ctx, file, c.work())
	if err != nil {
		return nil, err
	}
	manifest, err := tarball.LoadManifest(func() (io.ReadCloser, error) { return os.Open(file) })
	if err != nil {
		dir := filepath.Join(c.work(), "layout")
		if err := untar(ctx, file, dir); err != nil {
			return nil, err
		}
		if indexIn(dir) == "" {
			return nil, errors.New("it holds neither manifest.json nor " + ociIndex)
		}
		return b.openLayout(dir, c.name)
	}
	if len(manifest) == 1 {
		return tarball.ImageFromPath(file, nil)
	}
	var tags []string
	for _, entry := range manifest {
		for _, text := range entry.RepoTags {
			if tag, err := name.NewTag(text); err == nil && sameName(text, c.name) {
				return tarball.ImageFromPath(file, &tag)
			}
			tags = append(tags, text)
		}
	}
	return nil, fmt.Errorf("it holds %d images %v, and none is named %s", len(manifest), tags, c.name)
}

// sameName knows that Podman files a local "app:dev" as "localhost/app:dev".
func sameName(stored, wanted string) bool {
	a, errA := name.NewTag(stored)
	b, errB := name.NewTag(wanted)
	return stored == "localhost/"+withTag(wanted) || errA == nil && errB == nil && a.Name() == b.Name()
}

func (b Builder) openLayout(dir, imageName string) (v1.Image, error) {
	index, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, err
	}
	return b.choose(index, imageName)
}

// choose descends to the one image that is for the nodes, going by its name if there are several.
func (b Builder) choose(index v1.ImageIndex, imageName string) (v1.Image, error) {
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	fits := func(d v1.Descriptor) bool {
		return d.Platform == nil || d.Platform.Satisfies(v1.Platform{OS: "linux", Architecture: b.Arch})
	}
	candidates := slices.DeleteFunc(slices.Clone(manifest.Manifests), func(d v1.Descriptor) bool { return !fits(d) })
	if len(candidates) > 1 {
		candidates = slices.DeleteFunc(candidates, func(d v1.Descriptor) bool {
			return !sameName(cmp.Or(d.Annotations["io.containerd.image.name"], d.Annotations["org.opencontainers.image.ref.name"]), imageName)
		})
	}
	if len(candidates) == 0 {
		return nil, fmt.Errorf("of its %d images none is %s for linux/%s", len(manifest.Manifests), imageName, b.Arch)
	}
	if chosen := candidates[0]; !chosen.MediaType.IsIndex() {
		return index.Image(chosen.Digest)
	}
	if index, err = index.ImageIndex(candidates[0].Digest); err != nil {
		return nil, err
	}
	return b.choose(index, imageName)
}

// gunzip returns file, or an uncompressed copy of it in dir.
func gunzip(ctx context.Context, file, dir string) (string, error) {
	opened, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer opened.Close()
	plain, err := gzip.NewReader(bufio.NewReader(opened))
	if errors.Is(err, gzip.ErrHeader) {
		return file, nil
	} else if err != nil {
		return "", err
	}
	copied, err := newLayer(dir, func(w io.Writer) error { return (&limitedCopier{ctx, maxImage}).copy(w, plain) })
	return copied.file, err
}

// untar writes the regular files of an archive below dir, and nowhere else.
func untar(ctx context.Context, file, dir string) error {
	opened, err := os.Open(file)
	if err != nil {
		return err
	}
	defer opened.Close()
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for entries, room := tar.NewReader(opened), (&limitedCopier{ctx, maxImage}); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		} else if header.Typeflag != tar.TypeReg {
			continue
		}
		if err := root.MkdirAll(path.Dir(header.Name), 0o755); err != nil {
			return err
		}
		to, err := root.Create(header.Name)
		if err != nil {
			return err
		}
		if err := errors.Join(room.copy(to, entries), to.Close()); err != nil {
			return err
		}
	}
}

// limitedCopier stops with its context, and when all its copies together are too large.
type limitedCopier struct {
	ctx  context.Context
	left int64
}

func (l *limitedCopier) copy(to io.Writer, from io.Reader) error {
	for l.left >= 0 {
		n, err := io.CopyN(to, from, 16<<20)
		if l.left -= n; errors.Is(err, io.EOF) {
			return nil
		} else if err = cmp.Or(err, l.ctx.Err()); err != nil {
			return err
		}
	}
	return errTooLarge
}
