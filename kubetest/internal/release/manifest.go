package release

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kubetest/kubetest/internal/atomicfile"
)

const manifestFile = ".kubetest-release.json"

// manifest lists what Tree unpacked, to tell that from what was added or edited since.
type manifest struct {
	Schema int              `json:"schema"`
	ID     string           `json:"id"`
	Files  map[string]stamp `json:"files"`
}

// survey stamps everything below dir but directories and the manifest. It leaves
// out the change time, which a new hard link also moves.
func survey(dir string) (map[string]stamp, error) {
	files := map[string]stamp{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, child fs.DirEntry, err error) error {
		if err != nil || child.IsDir() || name == manifestFile {
			return err
		}
		info, err := child.Info()
		if err == nil {
			files[name] = stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}
		}
		return err
	})
	return files, err
}

func writeManifest(dir, id string) error {
	files, err := survey(dir)
	if err != nil {
		return err
	}
	data, err := json.Marshal(manifest{1, id, files})
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dir, manifestFile), data, 0o644)
}

// readManifest returns the zero manifest for an absent or empty directory, and refuses somebody else's.
func readManifest(dir string) (m manifest, err error) {
	if children, err := os.ReadDir(dir); errors.Is(err, fs.ErrNotExist) || err == nil && len(children) == 0 {
		return m, nil
	}
	data, err := os.ReadFile(filepath.Join(dir, manifestFile))
	if err != nil || json.Unmarshal(data, &m) != nil {
		return m, usagef("%s exists and was not unpacked by kubetest; move it, run from another directory, or use it with "+
			"--extract=%[1]s", dir)
	}
	return m, nil
}

// intact says whether all that was unpacked is still as it was.
func (m manifest) intact(dir string) bool {
	now, err := survey(dir)
	return err == nil && within(m.Files, now)
}

func within(some, all map[string]stamp) bool {
	for name, s := range some {
		if other, ok := all[name]; !ok || other != s {
			return false
		}
	}
	return true
}

// vacate removes dir if it holds only what we unpacked, and else moves it aside.
func (f Fetcher) vacate(dir string, old manifest) error {
	now, err := survey(dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && within(now, old.Files) {
		return os.RemoveAll(dir)
	}
	for n := 1; ; n++ {
		aside := fmt.Sprintf("%s.old-%d", dir, n)
		if _, err := os.Lstat(aside); err != nil {
			f.log().Warn(fmt.Sprintf("%s holds files that were added or edited; moving it to %s", dir, aside))
			return os.Rename(dir, aside)
		}
	}
}
