package image

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/usage"
)

// filesLayer copies files and directories of this machine to their paths in the image. Links are followed,
// any user can read the copies, and they have no times, so the layer changes only with their content.
func filesLayer(ctx context.Context, dir string, files map[string]string) (layer, error) {
	return newLayer(dir, func(w io.Writer) error {
		packed := tar.NewWriter(w)
		for _, from := range slices.Sorted(maps.Keys(files)) {
			to := files[from]
			if strings.HasSuffix(to, "/") && !isDir(from) {
				to += filepath.Base(from)
			}
			if err := addTree(ctx, packed, from, path.Clean(to), nil); err != nil {
				return usage.Errorf("copy %s into the image: %w", from, err)
			}
		}
		return packed.Close()
	})
}

// addTree is told the directories that it is inside of, since a link may lead back to one.
func addTree(ctx context.Context, packed *tar.Writer, from, to string, inside []fs.FileInfo) error {
	info, err := os.Stat(from)
	if err := errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	switch {
	case info.Mode().IsRegular() && info.Mode()&0o100 != 0:
		return addFile(packed, to[1:], 0o755, from)
	case info.Mode().IsRegular():
		return addFile(packed, to[1:], 0o644, from)
	case !info.IsDir():
		return fmt.Errorf("%s is neither a file nor a directory", from)
	case slices.ContainsFunc(inside, func(outer fs.FileInfo) bool { return os.SameFile(outer, info) }):
		return fmt.Errorf("the link %s leads to a directory that holds it", from)
	}
	children, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	// The base may have the topmost directory, such as /tmp, with rights of its own.
	if len(inside) > 0 || len(children) == 0 && to != "/" {
		if err := packed.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: to[1:] + "/", Mode: 0o755}); err != nil {
			return err
		}
	}
	for _, child := range children {
		if err := addTree(ctx, packed, filepath.Join(from, child.Name()), path.Join(to, child.Name()), append(inside, info)); err != nil {
			return err
		}
	}
	return nil
}
