package kind

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// unpack stores the regular files of a tar stream under dir, size bytes in all.
// Of a file that would take more than half of what is left, it keeps the end.
func unpack(stream io.Reader, dir string, size int64) error {
	const perFile = 512 // so that empty files have an end too
	var cut []string
	for archive := tar.NewReader(stream); size > perFile; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) && len(cut) == 0 {
			return nil
		}
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("%w: only the end of %s", errSizeCap, strings.Join(cut, ", "))
		}
		if err != nil {
			return err
		}
		name := filepath.Clean(strings.TrimPrefix(header.Name, "/"))
		if header.Typeflag != tar.TypeReg || !filepath.IsLocal(name) {
			continue
		}
		keep := min(header.Size, size/2)
		if keep < header.Size {
			cut = append(cut, name)
			if _, err := io.CopyN(io.Discard, archive, header.Size-keep); err != nil {
				return err
			}
		}
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := store(archive, path, keep); err != nil {
			return err
		}
		size -= max(keep, perFile)
	}
	return errSizeCap
}
