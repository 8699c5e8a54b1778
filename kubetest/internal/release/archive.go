package release

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// The largest real tarballs unpack to about 1.5 GiB and 30,000 entries.
const (
	maxUnpacked = 8 << 30
	maxEntries  = 200_000
)

// walkArchive visits each entry of a tarball, gzipped or not, under a clean
// name that stays inside the archive.
func walkArchive(ctx context.Context, file string, visit func(*tar.Header, io.Reader) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("unpack %s: %w", filepath.Base(file), err)
		}
	}()
	opened, err := os.Open(file)
	if err != nil {
		return err
	}
	defer opened.Close()
	buffered := bufio.NewReaderSize(opened, 256<<10)
	var stream io.Reader = buffered
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		if stream, err = gzip.NewReader(buffered); err != nil {
			return err
		}
	}
	stream = &boundedReader{ctx: ctx, from: stream}
	archive := tar.NewReader(stream)
	for room, entries := int64(maxUnpacked), 1; ; entries++ {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, stream) // gzip's checksum comes last
			return err
		} else if err != nil {
			return err
		}
		if room -= max(header.Size, 0); room < 0 || entries > maxEntries {
			return errArchiveTooLarge
		}
		if header.Name = path.Clean(header.Name); !filepath.IsLocal(header.Name) {
			return fmt.Errorf("entry %q lies outside the archive", header.Name)
		}
		if err := visit(header, archive); err != nil {
			return err
		}
	}
}

var errArchiveTooLarge = errors.New("past the limit of 8 GiB or 200,000 entries")

// boundedReader ends with its context, and at the size limit.
type boundedReader struct {
	ctx  context.Context
	from io.Reader
	read int64
}

func (b *boundedReader) Read(p []byte) (int, error) {
	if b.ctx.Err() != nil {
		return 0, context.Cause(b.ctx)
	}
	n, err := b.from.Read(p)
	if b.read += int64(n); b.read > maxUnpacked {
		return 0, errArchiveTooLarge
	}
	return n, err
}

// binaryIn returns the binary for this machine that an entry is, or "".
func binaryIn(header *tar.Header) string {
	dir, name := path.Split("/" + header.Name)
	if header.Typeflag != tar.TypeReg || CheckNames(name) != nil {
		return ""
	}
	if strings.Count(dir, "/") <= 2 || strings.HasSuffix(dir, "/bin/") || strings.HasSuffix(dir, "/"+hostPlatform+"/") {
		return name
	}
	return ""
}

// pick delivers the named binaries out of a tarball, once all of it has proved sound.
func (o *order) pick(ctx context.Context, tarball string, names []string) error {
	type copied struct{ file, digest string }
	found := map[string]copied{}
	err := walkArchive(ctx, tarball, func(header *tar.Header, content io.Reader) error {
		name := binaryIn(header)
		if !slices.Contains(names, name) {
			return nil
		}
		file, digest, err := o.save(content)
		found[name] = copied{file, digest}
		return err
	})
	if err != nil {
		return err
	}
	for _, name := range names {
		if c, ok := found[name]; ok {
			err = errors.Join(err, o.deliver(name, c.file, c.digest))
		} else {
			err = errors.Join(err, fmt.Errorf("%s: %s is %w", filepath.Base(tarball), name, errNotInTarball))
		}
	}
	return err
}

// unpack writes a tarball's entries, without a leading "kubernetes/", below root.
func unpack(ctx context.Context, tarball string, root *os.Root) error {
	return walkArchive(ctx, tarball, func(header *tar.Header, content io.Reader) error {
		name := stripTop(header.Name)
		switch header.Typeflag {
		case tar.TypeDir:
			return root.MkdirAll(name, 0o755)
		case tar.TypeXGlobalHeader:
			return nil
		}
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		// A later tarball may bring the same file again.
		if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		switch header.Typeflag {
		case tar.TypeReg:
			file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, header.FileInfo().Mode().Perm()&0o755|0o600)
			if err != nil {
				return err
			}
			_, err = io.Copy(file, content)
			return errors.Join(err, file.Close())
		case tar.TypeLink:
			return root.Link(stripTop(path.Clean(header.Linkname)), name)
		case tar.TypeSymlink:
			if path.IsAbs(header.Linkname) || !filepath.IsLocal(path.Join(path.Dir(name), header.Linkname)) {
				return fmt.Errorf("link %q points outside the archive, to %q", header.Name, header.Linkname)
			}
			return root.Symlink(header.Linkname, name)
		}
		return fmt.Errorf("entry %q is not a file, a directory or a link", header.Name)
	})
}

func stripTop(name string) string {
	if name == "kubernetes" {
		return "."
	}
	return strings.TrimPrefix(name, "kubernetes/")
}
