package image

import (
	"archive/tar"
	"context"
	"debug/elf"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	// nonroot is the user of the distroless images, on which scaffolded operators are built.
	nonroot = 65532
	// baseVersion is part of the cache's key. Raise it when baseLayer or the configuration changes.
	baseVersion = "1"
)

// fromGo builds a static program and puts it on a few files that programs expect.
func (b Builder) fromGo(ctx context.Context, c *cache, source, target string) (deployers.Image, error) {
	dir, pkg := source, "."
	if strings.HasSuffix(source, ".go") && !hasGoFiles(source) {
		dir, pkg = filepath.Dir(source), filepath.Base(source)
	}
	if target == "" {
		target = "/" + filepath.Base(dir)
	}
	// go links only if the program that is already there is out of date.
	program := filepath.Join(c.dir, "program")
	if err := b.goBuild(ctx, dir, pkg, program); err != nil {
		return deployers.Image{}, err
	}
	id, err := buildID(program)
	if err != nil {
		return deployers.Image{}, errors.Join(err, os.RemoveAll(program))
	}
	roots := trustedRoots()
	return c.image(ctx, fingerprint(baseVersion, id, string(roots)), func() (content, error) { return b.goContent(c.work(), program, target, roots) })
}

// buildID changes when the program does. Its time is no guide, since go touches a program that is up to date.
func buildID(program string) (string, error) {
	binary, err := elf.Open(program)
	if err != nil {
		return "", usagef("it is not a main package")
	}
	defer binary.Close()
	note := binary.Section(".note.go.buildid")
	if note == nil { // the user's linker flags removed it
		return stampOf(program)
	}
	id, err := note.Data()
	return string(id), err
}

func (b Builder) goCommand(dir string, args ...string) proc.Command {
	return proc.Command{
		Path: "go", Name: "go " + args[0], Args: args, Dir: dir, Output: b.Output,
		Env: slices.Concat(b.Env, []string{"CGO_ENABLED=0", "GOOS=linux", "GOARCH=" + b.Arch}),
	}
}

func (b Builder) goBuild(ctx context.Context, dir, pkg, program string) error {
	own, err := proc.Text(ctx, b.goCommand(dir, "env", "GOFLAGS"))
	if err != nil {
		return fmt.Errorf("a Go source needs a working go: %w", err)
	}
	// A commit must not change the image, and symbols double the time of the link. The user's flags come last and win.
	build := b.goCommand(dir, "build", "-o", program, pkg)
	build.Env = append(build.Env, "GOFLAGS=-buildvcs=false -ldflags=-s "+own)
	return events.Classify(events.TestFailure, proc.Run(ctx, build))
}

func (b Builder) goContent(dir, program, target string, roots []byte) (content, error) {
	base, err := newLayer(dir, func(w io.Writer) error { return baseLayer(w, roots) })
	if err != nil {
		return content{}, err
	}
	top, err := newLayer(dir, func(w io.Writer) error {
		files, name := tar.NewWriter(w), strings.TrimPrefix(target, "/")
		return errors.Join(addParents(files, name), addFile(files, name, 0o755, program), files.Close())
	})
	if err != nil {
		return content{}, err
	}
	config, err := json.Marshal(v1.ConfigFile{
		OS: "linux", Architecture: b.Arch,
		RootFS: v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{base.diffID, top.diffID}},
		Config: v1.Config{
			User: fmt.Sprintf("%d:%[1]d", nonroot), Entrypoint: []string{target}, WorkingDir: "/",
			Env: []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"},
		},
	})
	return content{config, []layer{base, top}}, err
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
	return errors.Join(err,
		addBytes(files, "etc/passwd", fmt.Appendf(nil, "root:x:0:0:root:/root:/sbin/nologin\nnonroot:x:%d:%[1]d:nonroot:/home/nonroot:/sbin/nologin\n", nonroot)),
		addBytes(files, "etc/group", fmt.Appendf(nil, "root:x:0:\nnonroot:x:%d:\n", nonroot)),
		addBytes(files, "etc/ssl/certs/ca-certificates.crt", roots),
		files.Close())
}

// addParents leaves the base layer's directories as they are.
func addParents(files *tar.Writer, name string) error {
	parent := path.Dir(name)
	if parent == "." || slices.ContainsFunc(baseDirectories(), func(dir tar.Header) bool { return dir.Name == parent+"/" }) {
		return nil
	}
	return errors.Join(addParents(files, parent), files.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: parent + "/", Mode: 0o755}))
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
