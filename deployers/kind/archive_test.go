package kind

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"path/filepath"
	"slices"
	"testing"
)

// packed returns a tar file, compressed if its name says so, that holds one file.
func packed(t *testing.T, name, file, content string) string {
	var plain, compressed bytes.Buffer
	files, zipper := tar.NewWriter(&plain), gzip.NewWriter(&compressed)
	err := files.WriteHeader(&tar.Header{Name: file, Size: int64(len(content))})
	_, _ = files.Write([]byte(content))
	err = errors.Join(err, files.Close())
	_, _ = zipper.Write(plain.Bytes())
	if err := errors.Join(err, zipper.Close()); err != nil {
		t.Fatal(err)
	}
	if filepath.Ext(name) == ".tgz" {
		plain = compressed
	}
	return write(t, filepath.Join(t.TempDir(), name), plain.String())
}

func TestTheNamesInAnArchive(t *testing.T) {
	for name, c := range map[string]struct {
		file, image string
		names       []string
		alias       string
	}{
		"Docker's": {
			file:  packed(t, "a.tar", "manifest.json", `[{"RepoTags": ["app:dev", "team/app:1"]}, {"RepoTags": null}]`),
			names: []string{"docker.io/library/app:dev", "docker.io/team/app:1"},
		},
		"the OCI's, compressed": {
			file: packed(t, "a.tgz", "./index.json",
				`{"manifests": [{"annotations": {"io.containerd.image.name": "localhost:5000/app:1"}}]}`),
			names: []string{"localhost:5000/app:1"},
		},
		"another spelling": {
			file: packed(t, "a.tar", "manifest.json", `[{"RepoTags": ["index.docker.io/library/app:latest"]}]`), image: "docker.io/app",
			names: []string{"docker.io/library/app:latest"},
		},
		"Podman's": {
			file: packed(t, "a.tar", "manifest.json", `[{"RepoTags": ["localhost/app:latest"]}]`), image: "app",
			names: []string{"localhost/app:latest"}, alias: "docker.io/library/app:latest",
		},
	} {
		if got, err := readArchive(c.file, c.image); err != nil || !slices.Equal(got.names, c.names) || got.alias != c.alias {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestWhatIsNoImageArchiveIsRefused(t *testing.T) {
	_, err := readArchive(packed(t, "a.tar", "bin/sh", "a file system"), "")
	wantError(t, err, "holds no image")
	_, err = readArchive(write(t, filepath.Join(t.TempDir(), "a.tar"), "text"), "")
	wantError(t, err, "read the image archive")
}
