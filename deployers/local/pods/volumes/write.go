package volumes

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// current is the link to the directory that holds the present files. Programs that reload their files watch it.
const current = "..data"

// write changes all of a volume's files at once, in the layout that a kubelet gives them.
func (s *Set) write(ctx context.Context, p *projection, content files) error {
	if p.written != nil && maps.Equal(content, p.written) {
		return nil
	}
	volume := s.path(p.source)
	dir, err := os.MkdirTemp(volume, time.Now().UTC().Format("..2006_01_02_15_04_05."))
	if err != nil {
		return err
	}
	err = os.Chmod(dir, 0o755)
	for path, f := range content {
		path = filepath.Join(dir, path)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(f.data), 0o600), os.Chmod(path, f.mode))
	}
	if err == nil {
		err = s.share(ctx, filepath.Join(p.source, filepath.Base(dir)), 0o440)
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	link := filepath.Join(volume, current)
	old, _ := os.Readlink(link)
	err = errors.Join(os.Symlink(filepath.Base(dir), link+"_tmp"), os.Rename(link+"_tmp", link))
	before, after := p.written.topLevel(), content.topLevel()
	for name := range after {
		if !before[name] {
			err = errors.Join(err, os.Symlink(filepath.Join(current, name), filepath.Join(volume, name)))
		}
	}
	for name := range before {
		if !after[name] {
			err = errors.Join(err, os.Remove(filepath.Join(volume, name)))
		}
	}
	if p.written = content; old != "" {
		err = errors.Join(err, os.RemoveAll(filepath.Join(volume, old)))
	}
	return err
}

func (f files) topLevel() map[string]bool {
	names := map[string]bool{}
	for path := range f {
		name, _, _ := strings.Cut(path, "/")
		names[name] = true
	}
	return names
}
