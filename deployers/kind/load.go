package kind

import (
	"bufio"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
)

// cargo is an archive to load into every node.
type cargo struct {
	Archive string `json:"archive"`
	// Image is the name that the user gave, if we saved the archive from the engine.
	Image string `json:"image,omitempty"`
}

// isArchive tells a file's name from an image's.
func isArchive(item string) bool {
	endsIn := func(suffix string) bool { return strings.HasSuffix(item, suffix) }
	return filepath.IsAbs(item) || strings.HasPrefix(item, ".") || slices.ContainsFunc([]string{".tar", ".tar.gz", ".tgz"}, endsIn)
}

func savedDir(ref deployers.Ref) string { return filepath.Join(ref.StateDir, "saved-images") }

// pack turns the option "load" into archives.
func (d deployer) pack(ctx context.Context, engine kindnode.Engine, ref deployers.Ref) ([]cargo, error) {
	var load []cargo
	for i, item := range ref.Options.List(optionLoad) {
		if isArchive(item) {
			load = append(load, cargo{Archive: item})
			continue
		}
		d.host.Log.Info("saving " + item)
		if err := os.MkdirAll(savedDir(ref), 0o700); err != nil {
			return nil, err
		}
		archive := filepath.Join(savedDir(ref), fmt.Sprintf("%d.tar", i))
		if err := save(ctx, engine, item, archive); err != nil {
			return nil, fmt.Errorf("load %s: %w", item, err)
		}
		load = append(load, cargo{Archive: archive, Image: item})
	}
	return load, nil
}

// save asks Docker for one platform. Its containerd image store would otherwise list every
// platform of a pulled image, and a node refuses an archive that lacks their layers.
func save(ctx context.Context, engine kindnode.Engine, image, archive string) error {
	if engine.Name == kindnode.Docker {
		platform, err := engine.Text(ctx, "image", "inspect", "--format", "{{.Os}}/{{.Architecture}}", image)
		if err == nil {
			_, err = engine.Text(ctx, "save", "--platform", platform, "-o", archive, image)
		}
		if err == nil {
			return nil
		}
		// Docker before 28 has no such flag.
	}
	_, err := engine.Text(ctx, "save", "-o", archive, image)
	return err
}

// unload runs in the role that holds the library.
func unload(provider *cluster.Provider, name string, load []cargo) error {
	all, err := provider.ListInternalNodes(name)
	if err != nil {
		return err
	}
	var loading errgroup.Group
	for _, node := range all {
		loading.Go(func() error {
			for _, item := range load {
				if err := item.unload(node); err != nil {
					return fmt.Errorf("load %s into %s: %w", item.Archive, node, err)
				}
			}
			return nil
		})
	}
	return loading.Wait()
}

func (c cargo) unload(node nodes.Node) error {
	file, err := os.Open(c.Archive)
	if err != nil {
		return err
	}
	defer file.Close()
	buffered := bufio.NewReader(file)
	var archive io.Reader = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		if archive, err = gzip.NewReader(buffered); err != nil {
			return err
		}
	}
	if err := nodeutils.LoadImageArchive(node, archive); err != nil {
		return err
	}
	if image := c.Image; image != "" && qualified(image) != image {
		// Podman files a local "app:dev" as "localhost/app:dev", where no pod would look for it.
		if !strings.ContainsAny(image, ":@") {
			image += ":latest"
		}
		_ = nodeutils.ReTagImage(node, "localhost/"+image, qualified(image)) // fails unless it did
	}
	return nil
}
