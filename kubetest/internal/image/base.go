package image

import (
	"archive/tar"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/pull"
)

// nonroot is the user of the distroless images, on which scaffolded operators are built.
const nonroot = 65532

// readyMade is an image whose ID is known before its layers are read.
type readyMade struct {
	id   string
	read func() (content, error)
}

func (b Builder) fromRegistry(ctx context.Context, c *cache, reference string) (deployers.Image, error) {
	pulled, err := b.pull(ctx, c, reference)
	if err != nil {
		return deployers.Image{}, err
	}
	return c.image(ctx, pulled.id, pulled.read)
}

func (b Builder) pull(ctx context.Context, c *cache, reference string) (readyMade, error) {
	image, err := pull.Puller{CacheDir: b.CacheDir, Mirror: b.Mirror, Log: b.Log}.Image(ctx, reference, b.arch())
	if err != nil {
		return readyMade{}, err
	}
	id, err := image.ConfigName()
	return readyMade{id.String(), func() (content, error) { return readImage(ctx, image, c.work()) }}, err
}

// base returns what a Go program is put on: an image of a registry, or else a few files that programs expect.
func (b Builder) base(ctx context.Context, c *cache, reference string) (readyMade, error) {
	if reference != "" {
		return b.pull(ctx, c, reference)
	}
	files, err := newLayer(c.work(), func(w io.Writer) error { return baseLayer(w, trustedRoots()) })
	if err != nil {
		return readyMade{}, err
	}
	config, err := json.Marshal(v1.ConfigFile{
		OS: "linux", Architecture: b.arch(), RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{files.diffID}},
		Config: v1.Config{
			User: fmt.Sprintf("%d:%[1]d", nonroot), WorkingDir: "/",
			Env: []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
		},
	})
	return readyMade{string(config), func() (content, error) { return content{config, b.arch(), []layer{files}}, nil }}, err
}

func baseDirectories() []tar.Header {
	return []tar.Header{
		{Name: "etc/", Mode: 0o755},
		{Name: "etc/ssl/", Mode: 0o755},
		{Name: "etc/ssl/certs/", Mode: 0o755},
		{Name: "home/", Mode: 0o755},
		{Name: "home/nonroot/", Mode: 0o700, Uid: nonroot, Gid: nonroot},
		{Name: "root/", Mode: 0o700},
		{Name: "tmp/", Mode: 0o1777},
	}
}

func baseLayer(w io.Writer, roots []byte) (err error) {
	files := tar.NewWriter(w)
	for _, dir := range baseDirectories() {
		dir.Typeflag = tar.TypeDir
		err = errors.Join(err, files.WriteHeader(&dir))
	}
	const users = "root:x:0:0:root:/root:/sbin/nologin\nnonroot:x:%d:%[1]d:nonroot:/home/nonroot:/sbin/nologin\n"
	return errors.Join(err,
		addBytes(files, "etc/passwd", fmt.Appendf(nil, users, nonroot)),
		addBytes(files, "etc/group", fmt.Appendf(nil, "root:x:0:\nnonroot:x:%d:\n", nonroot)),
		addBytes(files, "etc/ssl/certs/ca-certificates.crt", roots),
		files.Close())
}

// trustedRoots returns this machine's certificate authorities, as Debian, Fedora or macOS keep them.
func trustedRoots() []byte {
	for _, file := range []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"} {
		if roots, err := os.ReadFile(file); err == nil {
			return roots
		}
	}
	return nil
}
