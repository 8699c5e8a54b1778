package images

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const (
	// whiteout begins the name of an entry that deletes a file of the layers below.
	whiteout = ".wh."
	// opaque is the entry that deletes all that the layers below have in its directory.
	opaque = ".wh..wh..opq"
	// maxLinks is how many links Linux follows in one path.
	maxLinks = 40
)

// tree is an image's files as its layers are applied. Paths are absolute, as a
// container sees them. Every change goes through os.Root, so none can land outside.
type tree struct {
	root  *os.Root
	files map[string]ownership
	// children holds the paths in each directory, so that emptying one costs only what it holds.
	children map[string]map[string]bool
	// fresh holds what the present layer has written, with its parents.
	fresh map[string]bool
	// emptied holds the directories in which nothing of the layers below is left.
	emptied map[string]bool
}

func unpackLayers(ctx context.Context, image v1.Image, dir string) (map[string]ownership, error) {
	layers, err := image.Layers()
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	t := tree{root: root, files: map[string]ownership{"/": impliedDir()}, children: map[string]map[string]bool{}}
	for i, layer := range layers {
		if err := t.apply(ctx, layer); err != nil {
			return nil, fmt.Errorf("unpack layer %d: %w", i+1, err)
		}
	}
	return t.files, nil
}

func impliedDir() ownership { return ownership{mode: fs.ModeDir | 0o755} }

func (t tree) apply(ctx context.Context, layer v1.Layer) error {
	content, err := layer.Uncompressed()
	if err != nil {
		return err
	}
	defer content.Close()
	t.fresh, t.emptied = map[string]bool{}, map[string]bool{}
	for entries := tar.NewReader(content); ctx.Err() == nil; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := t.add(header, entries); err != nil {
			return fmt.Errorf("%s: %w", header.Name, err)
		}
	}
	return context.Cause(ctx)
}

func (t tree) add(header *tar.Header, content io.Reader) error {
	name, err := t.place(header.Name)
	if err != nil || name == "/" {
		return err
	}
	dir, base := path.Dir(name), path.Base(name)
	if err := t.makeDir(dir); err != nil {
		return err
	}
	if base == opaque {
		return t.empty(dir)
	}
	if deleted, found := strings.CutPrefix(base, whiteout); found {
		return t.remove(path.Join(dir, deleted))
	}
	own := ownership{uid: header.Uid, gid: header.Gid, mode: header.FileInfo().Mode()}
	if old, exists := t.files[name]; exists && (!old.mode.IsDir() || !own.mode.IsDir()) {
		if err := t.remove(name); err != nil {
			return err
		}
	}
	switch header.Typeflag {
	case tar.TypeDir:
		err = errors.Join(t.makeDir(name), t.root.Chmod("."+name, own.onDisk()))
	case tar.TypeReg, tar.TypeGNUSparse:
		err = t.write(name, own, header, content)
	case tar.TypeSymlink:
		err = t.root.Symlink(header.Linkname, "."+name)
	case tar.TypeLink:
		var target string
		if target, err = t.place(header.Linkname); err == nil {
			own, err = t.files[target], t.root.Link("."+target, "."+name)
		}
	default:
		return nil // a device or a pipe
	}
	t.note(name, own)
	return err
}

// note records a file that the present layer has written.
func (t tree) note(name string, own ownership) {
	dir := path.Dir(name)
	if t.children[dir] == nil {
		t.children[dir] = map[string]bool{}
	}
	t.files[name], t.fresh[name], t.children[dir][name] = own, true, true
}

func (t tree) makeDir(name string) error {
	if name == "/" || t.fresh[name] {
		return nil
	}
	if err := t.makeDir(path.Dir(name)); err != nil {
		return err
	}
	t.fresh[name] = true
	if _, exists := t.files[name]; exists {
		return nil
	}
	t.note(name, impliedDir())
	return errors.Join(t.root.Mkdir("."+name, 0o755), t.root.Chmod("."+name, 0o755))
}

func (t tree) write(name string, own ownership, header *tar.Header, content io.Reader) error {
	file, err := t.root.OpenFile("."+name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(own.onDisk()), file.Close(), t.root.Chtimes("."+name, header.ModTime, header.ModTime))
}

func (t tree) remove(name string) error {
	t.forget(name)
	delete(t.children[path.Dir(name)], name)
	return t.root.RemoveAll("." + name)
}

func (t tree) forget(name string) {
	for child := range t.children[name] {
		t.forget(child)
	}
	delete(t.children, name)
	delete(t.files, name)
	delete(t.fresh, name)
}

// empty removes what the layers below have put in dir.
func (t tree) empty(dir string) error {
	if t.emptied[dir] {
		return nil
	}
	t.emptied[dir] = true
	for name := range t.children[dir] {
		drop := t.remove
		if t.fresh[name] {
			drop = t.empty
		}
		if err := drop(name); err != nil {
			return err
		}
	}
	return nil
}

// place returns where an entry belongs: the links that lead to it are followed, and it is not.
func (t tree) place(entry string) (string, error) {
	dir, base := path.Split(path.Clean("/" + entry))
	dir, err := t.resolve(dir)
	return path.Join(dir, base), err
}

// resolve follows links as a container would, for which the image's root is all there is.
func (t tree) resolve(name string) (string, error) {
	resolved := "/"
	for links := 0; name != ""; {
		var part string
		part, name, _ = strings.Cut(name, "/")
		next := path.Join(resolved, part)
		if t.files[next].mode&fs.ModeSymlink == 0 {
			resolved = next
			continue
		}
		if links++; links > maxLinks {
			return "", errors.New("too many levels of symbolic links")
		}
		target, err := t.root.Readlink("." + next)
		if err != nil {
			return "", err
		}
		if name = target + "/" + name; path.IsAbs(target) {
			resolved = "/"
		}
	}
	return resolved, nil
}
