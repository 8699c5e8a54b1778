package images_test

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/kubetest/kubetest/deployers/local/pods/images"
)

type entry struct {
	tar.Header
	text string
}

func file(name, text string) entry {
	return entry{tar.Header{Name: name, Mode: 0o644, Size: int64(len(text))}, text}
}

func link(kind byte, name, target string) entry {
	return entry{Header: tar.Header{Typeflag: kind, Name: name, Linkname: target}}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func archive(t *testing.T, architecture string, layers ...[]entry) string {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{Architecture: architecture})
	check(t, err)
	for _, entries := range layers {
		var layer bytes.Buffer
		w := tar.NewWriter(&layer)
		for _, e := range entries {
			check(t, w.WriteHeader(&e.Header))
			_, err := w.Write([]byte(e.text))
			check(t, err)
		}
		check(t, w.Close())
		image, err = mutate.AppendLayers(image, static.NewLayer(layer.Bytes(), types.DockerUncompressedLayer))
		check(t, err)
	}
	path := filepath.Join(t.TempDir(), "image.tar")
	check(t, tarball.WriteToFile(path, name.MustParseReference("any"), image))
	return path
}

func load(t *testing.T, layers ...[]entry) *images.Image {
	store := images.NewStore(t.TempDir())
	check(t, store.Load(t.Context(), "app", archive(t, "", layers...)))
	return store.Acquire("docker.io/library/app:latest")
}

// regularFiles returns NAME=CONTENT for each.
func regularFiles(t *testing.T, root string) (files []string) {
	check(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(root, name))
		files = append(files, name+"="+string(data))
		return err
	}))
	return files
}

func TestLayersApplyInOrder(t *testing.T) {
	image := load(t,
		[]entry{file("./gone/a", "1"), file("emptied/old", "2"), file("usr/lib/a",
			"3"), link(tar.TypeSymlink, "lib", "/usr/lib"), file("was/dir", "4")},
		[]entry{
			file(".wh.gone", ""), file("emptied/new", "5"), file("emptied/.wh..wh..opq", ""),
			file("lib/b", "6"), link(tar.TypeLink, "hard", "lib/a"), file("was", "7"), {
				Header: tar.Header{Typeflag: tar.TypeChar, Name: "dev/zero"},
			},
		})
	want := []string{"emptied/new=5", "hard=3", "usr/lib/a=3", "usr/lib/b=6", "was=7"}
	if got := regularFiles(t, image.Root); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnOpaqueDirectoryKeepsOnlyWhatItsLayerWrote(t *testing.T) {
	image := load(t,
		[]entry{file("a/old", "1"), file("a/b/old", "2"), file("a/c/old", "3"), file("ab", "4")},
		[]entry{file("a/b/new", "5"), file("a/.wh..wh..opq", ""), file("a/c/new", "6"), file("a/c/.wh..wh..opq", "")},
		[]entry{file("a/c/.wh..wh..opq", ""), file("a/c/last", "7")})
	if got, want := regularFiles(t, image.Root), []string{"a/b/new=5", "a/c/last=7", "ab=4"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNoEntryLandsOutsideTheImage(t *testing.T) {
	outside := t.TempDir()
	check(t, os.WriteFile(filepath.Join(outside, "mine"), []byte("kept"), 0o600))
	up := strings.Repeat("../", 20) + outside
	image := load(t, []entry{
		file(up+"/a", "1"), link(tar.TypeSymlink, "absolute", outside), link(tar.TypeSymlink, "relative", up),
		file("absolute/b", "2"), file("relative/c", "3"), file("absolute/.wh.mine", ""),
		link(tar.TypeSymlink, "last", outside+"/mine"), file("last", "4"),
	})
	if got := regularFiles(t, outside); !slices.Equal(got, []string{"mine=kept"}) {
		t.Errorf("outside: %v", got)
	}
	if got := regularFiles(t, filepath.Join(image.Root, outside)); !slices.Equal(got, []string{"a=1", "b=2", "c=3"}) {
		t.Errorf("inside: %v", got)
	}
}

func TestAnImageThatIsRefusedLeavesNothing(t *testing.T) {
	for want, path := range map[string]string{
		"build it for linux/":               archive(t, "vax"),
		"too many levels of symbolic links": archive(t, "", []entry{link(tar.TypeSymlink, "a", "a"), file("a/b", "")}),
		"no such file":                      archive(t, "", []entry{link(tar.TypeLink, "a", "../../../../../../../../etc/passwd")}),
	} {
		dir := t.TempDir()
		err := images.NewStore(dir).Load(t.Context(), "app", path)
		if left, _ := os.ReadDir(dir); err == nil || !strings.Contains(err.Error(), want) || len(left) > 0 {
			t.Errorf("want %q, got %v and the files %v", want, err, left)
		}
	}
}

func TestAnImageStaysWhileItIsNamedOrUsed(t *testing.T) {
	dir := t.TempDir()
	store, first := images.NewStore(dir), archive(t, "", []entry{file("a", "first")})
	holds := func(want int) {
		t.Helper()
		if left, _ := os.ReadDir(dir); len(left) != want {
			t.Errorf("%d images on disk, want %d", len(left), want)
		}
	}
	check(t, store.Load(t.Context(), "app", first))
	used := store.Acquire("app")
	check(t, store.Load(t.Context(), "app", first))
	holds(1)
	check(t, store.Load(t.Context(), "app:latest", archive(t, "", []entry{file("a", "second")})))
	holds(2)
	check(t, store.Release(used))
	if got := regularFiles(t, dir); len(got) != 1 || !strings.HasSuffix(got[0], "=second") {
		t.Errorf("left: %v", got)
	}
}

func TestUsersAndTheirRights(t *testing.T) {
	image := load(t, []entry{
		file("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:10:20::/home/app:/bin/sh\n"), file("etc/group", "staff:x:50:\n"),
		{Header: tar.Header{Typeflag: tar.TypeDir, Name: "home", Mode: 0o700, Uid: 10}},
		{Header: tar.Header{Typeflag: tar.TypeDir, Name: "shared", Mode: 0o770, Gid: 20}},
		{Header: tar.Header{Name: "private", Mode: 0o744}},
	})
	for who, want := range map[string][2]int{
		"": {0, 0}, "app": {10, 20}, "10": {10, 20}, "app:staff": {10, 50}, "99": {99, 0}, "99:7": {99, 7},
	} {
		if user, err := image.User(who); err != nil || [2]int{user.UID, user.GID} != want {
			t.Errorf("%q: got %+v, %v, want %v", who, user, err, want)
		}
	}
	if _, err := image.User("absent"); err == nil {
		t.Error("a name that the image lacks was found")
	}
	want := map[string]fs.FileMode{"/": 0o555, "/etc": 0o555, "/private": 0o444}
	if got := image.Modes(images.User{UID: 10, GID: 20}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
