package kind

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/signals/proc"
)

// archive is a file of images to load into every node.
type archive struct {
	path string
	// names are the full names of its images.
	names []string
	// alias, if set, is a further name for the first of them.
	alias string
}

// isArchive tells a file's name from an image's.
func isArchive(item string) bool {
	endsIn := func(suffix string) bool { return strings.HasSuffix(item, suffix) }
	return filepath.IsAbs(item) || strings.HasPrefix(item, ".") || slices.ContainsFunc([]string{".tar", ".tar.gz", ".tgz"}, endsIn)
}

// readArchive finds the names in an archive of Docker's or the OCI's format.
// If image is not empty, it is what pods call the archive's one image.
func readArchive(file, image string) (archive, error) {
	a := archive{path: file}
	err := a.read(func(stream io.Reader) (err error) {
		a.names, err = imageNames(tar.NewReader(stream))
		return err
	})
	if err != nil {
		return a, fmt.Errorf("read the image archive %s: %w", file, err)
	}
	// Podman saves a local "app:dev" as "localhost/app:dev", where no pod would look for it.
	if image != "" && len(a.names) > 0 && !slices.Contains(a.names, fullName(image)) {
		a.alias = fullName(image)
	}
	return a, nil
}

// read hands over the archive's content, uncompressed.
func (a archive) read(use func(io.Reader) error) error {
	file, err := os.Open(a.path)
	if err != nil {
		return err
	}
	defer file.Close()
	buffered := bufio.NewReaderSize(file, 1<<20)
	if magic, _ := buffered.Peek(2); string(magic) != "\x1f\x8b" {
		return use(buffered)
	}
	plain, err := gzip.NewReader(buffered)
	if err != nil {
		return err
	}
	return use(plain)
}

func imageNames(files *tar.Reader) ([]string, error) {
	var docker []struct{ RepoTags []string }
	var oci struct {
		Manifests []struct{ Annotations map[string]string }
	}
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		switch {
		case err != nil:
		case path.Clean(header.Name) == "manifest.json":
			err = json.NewDecoder(files).Decode(&docker)
		case path.Clean(header.Name) == "index.json":
			err = json.NewDecoder(files).Decode(&oci)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(docker)+len(oci.Manifests) == 0 {
		return nil, errors.New(`it holds no image; make it with "docker save"`)
	}
	var names []string
	for _, image := range docker {
		names = append(names, image.RepoTags...)
	}
	for _, image := range oci.Manifests {
		if name := image.Annotations["io.containerd.image.name"]; name != "" {
			names = append(names, name)
		}
	}
	for i, name := range names {
		names[i] = fullName(name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// fullName is the name under which a node looks for an image.
func fullName(image string) string {
	image = qualified(strings.TrimPrefix(strings.TrimPrefix(image, "index.docker.io/"), "docker.io/"))
	if !strings.ContainsAny(path.Base(image), ":@") {
		image += ":latest"
	}
	return image
}

// save asks Docker for one platform. Its containerd image store would otherwise list every
// platform of a pulled image, and a node refuses an archive that lacks their layers.
func save(ctx context.Context, engine kindnode.Engine, image, archive string) error {
	if engine.Name == kindnode.Docker {
		platform, err := engine.Text(ctx, "image", "inspect", "--format", "{{.Os}}/{{.Architecture}}", image)
		if err == nil {
			err = saveTo(ctx, engine, archive, "--platform", platform, image)
		}
		if err == nil {
			return nil
		}
		// Docker before 28 has no such flag.
	}
	return saveTo(ctx, engine, archive, image)
}

// saveTo writes the archive itself, since a client that is a snap cannot open the home's hidden directories.
func saveTo(ctx context.Context, engine kindnode.Engine, archive string, args ...string) error {
	file, err := os.Create(archive)
	if err != nil {
		return err
	}
	command := engine.Command(append([]string{"save"}, args...)...)
	command.Stdout = file
	return errors.Join(proc.Run(ctx, command), file.Close())
}
