package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/signals/proc"
)

func TestMain(m *testing.M) {
	if code, handled := proc.Dispatch(os.Args); handled {
		os.Exit(code)
	}
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, file, text string) {
	t.Helper()
	check(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), 0o755)))
}

func newBuilder(t *testing.T) Builder {
	return Builder{CacheDir: filepath.Join(t.TempDir(), "a [cache]"), Dir: t.TempDir()}
}

func tryBuild(t *testing.T, b Builder, source string) (deployers.Image, error) {
	s, err := Parse("app", source)
	if err != nil {
		return deployers.Image{}, err
	}
	images, err := b.Build(t.Context(), []Source{s})
	if err != nil {
		return deployers.Image{}, err
	}
	return images[0], nil
}

// build also has the library check the archive.
func build(t *testing.T, b Builder, source string) (deployers.Image, v1.Image) {
	t.Helper()
	built, err := tryBuild(t, b, source)
	check(t, err)
	tag := name.MustParseReference("app:latest").(name.Tag)
	image, err := tarball.ImageFromPath(built.Archive, &tag)
	check(t, err)
	check(t, validate.Image(image))
	if got := digestOf(t, image); got != built.Digest {
		t.Errorf("the archive holds %s, not %s", got, built.Digest)
	}
	return built, image
}

func digestOf(t *testing.T, image v1.Image) string {
	digest, err := image.ConfigName()
	check(t, err)
	return digest.String()
}

func expectError(t *testing.T, b Builder, source string, class events.Class, text string) {
	t.Helper()
	if _, err := tryBuild(t, b, source); err == nil || events.ClassOf(err, "") != class || !strings.Contains(err.Error(), text) {
		t.Errorf("%s: want a %s error with %q, got (%s) %v", source, class, text, events.ClassOf(err, ""), err)
	}
}

func randomImage(t *testing.T, arch string) v1.Image {
	image, err := random.Image(100, 2)
	check(t, err)
	config, err := image.ConfigFile()
	check(t, err)
	config.OS, config.Architecture = "linux", arch
	image, err = mutate.ConfigFile(image, config)
	check(t, err)
	return image
}

func TestAGoProgramKeepsItsDigestUntilItChanges(t *testing.T) {
	b := newBuilder(t)
	write(t, b.Dir+"/go.mod", "module app\ngo 1.24\n")
	write(t, b.Dir+"/lib/lib.go", "package lib\nconst Word = `first word`\n")
	write(t, b.Dir+"/cmd/main.go", "package main\nimport \"app/lib\"\nfunc main() { println(lib.Word) }\n")
	first, image := build(t, b, "./cmd:/usr/bin/manager")
	config, err := image.ConfigFile()
	check(t, err)
	if c := config.Config; c.User != "65532:65532" || c.Entrypoint[0] != "/usr/bin/manager" || config.Architecture != runtime.GOARCH {
		t.Errorf("the configuration is %+v", config)
	}
	found := false
	for files := tar.NewReader(mutate.Extract(image)); !found; {
		header, err := files.Next()
		check(t, err)
		data, err := io.ReadAll(files)
		check(t, err)
		found = header.Name == "usr/bin/manager" && header.Mode == 0o755 && bytes.Contains(data, []byte("first word"))
	}

	before, _ := stampOf(first.Archive)
	again, _ := build(t, b, "./cmd:/usr/bin/manager")
	if after, _ := stampOf(again.Archive); again != first || after != before {
		t.Errorf("an unchanged source was packed again: %v, then %v", first, again)
	}
	check(t, os.Truncate(first.Archive, 100))
	if mended, _ := build(t, b, "./cmd:/usr/bin/manager"); mended != first {
		t.Errorf("packed again, it is %v and not %v", mended, first)
	}

	write(t, b.Dir+"/lib/lib.go", "package lib\nconst Word = `other word`\n")
	if edited, _ := build(t, b, "./cmd:/usr/bin/manager"); edited.Digest == first.Digest || !exists(first.Archive) {
		t.Error("an edit must give a new digest, and leave the old archive to runs that are using it")
	}
	check(t, os.Chtimes(first.Archive, time.Time{}, time.Now().Add(-time.Hour)))
	write(t, b.Dir+"/lib/lib.go", "package lib\nconst Word = `third word`\n")
	if build(t, b, "./cmd:/usr/bin/manager"); exists(first.Archive) {
		t.Error("an archive that was superseded an hour ago is still there")
	}

	expectError(t, b, "./lib:/manager", events.Usage, "not a main package")
	write(t, b.Dir+"/lib/lib.go", "package lib\n")
	expectError(t, b, "./cmd:/usr/bin/manager", events.TestFailure, "undefined: lib.Word")
}

func TestBadSourcesAreUsageErrors(t *testing.T) {
	b := newBuilder(t)
	write(t, b.Dir+"/docs/notes.txt", "no image")
	for source, text := range map[string]string{
		"":                 "has no source",
		"./cmd:/":          "program's path",
		"./cmd:manager":    "starts with a slash",
		"./absent":         "no such file",
		"docker://app":     "must be on this machine",
		"./docs":           "no Go files, Dockerfile or OCI layout",
		"./docs:/manager":  "no Go files",
		"./docs/notes.txt": "docker save",
	} {
		expectError(t, b, source, events.Usage, text)
	}
	for _, bad := range []string{"", "App", "app@sha256:" + strings.Repeat("0", 64), "a b"} {
		if _, err := Parse(bad, "."); err == nil {
			t.Errorf("%q passes for a name", bad)
		}
	}
}

func TestEveryFormOfArchiveGivesTheSameImage(t *testing.T) {
	b, wanted, foreign := newBuilder(t), randomImage(t, runtime.GOARCH), randomImage(t, "s390x")
	check(t, tarball.WriteToFile(b.Dir+"/one.tar", name.MustParseReference("other:1"), wanted))
	check(t, tarball.WriteToFile(b.Dir+"/foreign.tar", name.MustParseReference("app"), foreign))
	check(t, tarball.MultiRefWriteToFile(b.Dir+"/two.tar", map[name.Reference]v1.Image{
		name.MustParseReference("db:1"): randomImage(t, runtime.GOARCH), name.MustParseReference("localhost/app:latest"): wanted,
	}))
	platforms := mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: foreign, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "s390x"}}},
		mutate.IndexAddendum{Add: wanted, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: runtime.GOARCH}}})
	_, err := layout.Write(b.Dir+"/layout", mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: platforms}))
	check(t, err)
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	files := tar.NewWriter(zipper)
	check(t, errors.Join(files.AddFS(os.DirFS(b.Dir+"/layout")), files.Close(), zipper.Close()))
	write(t, b.Dir+"/oci.tar.gz", packed.String())

	for _, source := range []string{"one.tar", "two.tar", "layout", "oci.tar.gz"} {
		if built, _ := build(t, b, source); built.Digest != digestOf(t, wanted) {
			t.Errorf("%s gave another image", source)
		}
	}
	kept, _ := build(t, b, "one.tar")
	orphan, _ := build(t, b, "two.tar")
	check(t, os.Remove(b.Dir+"/two.tar"))
	for _, built := range []deployers.Image{kept, orphan} {
		check(t, os.Chtimes(filepath.Dir(built.Archive), time.Time{}, time.Now().Add(-time.Hour)))
	}
	if build(t, b, "layout"); !exists(kept.Archive) || exists(orphan.Archive) {
		t.Error("after an hour, want only the archive of a source that is gone removed")
	}
	expectError(t, b, "foreign.tar", events.Usage, "is for linux/s390x")
	write(t, b.Dir+"/oci.tar.gz", packed.String()[:packed.Len()/2])
	expectError(t, b, "oci.tar.gz", events.Usage, "unexpected EOF")
}

func TestADockerfileGoesThroughTheEngine(t *testing.T) {
	b, bin, wanted := newBuilder(t), t.TempDir(), randomImage(t, runtime.GOARCH)
	b.Env = []string{"PATH=" + bin}
	write(t, b.Dir+"/Dockerfile", "FROM scratch\n")
	write(t, b.Dir+"/tools.go", "package tools\n")
	expectError(t, b, ".", events.Infrastructure, "needs Docker, Podman")

	check(t, tarball.WriteToFile(bin+"/podman.tar", name.MustParseReference("built"), wanted))
	write(t, bin+"/podman", "#!/bin/sh\necho $1 >>$0.calls\ncase $1 in image) echo id;; save) /bin/cp $0.tar \"$3\";; build) ! [ -e $0.fails ];; esac\n")
	for range 2 {
		if built, _ := build(t, b, "."); built.Digest != digestOf(t, wanted) {
			t.Error("it is not the engine's image")
		}
	}
	if calls, _ := os.ReadFile(bin + "/podman.calls"); bytes.Count(calls, []byte("build")) != 2 || bytes.Count(calls, []byte("save")) != 1 {
		t.Errorf("want two builds and one save, got:\n%s", calls)
	}
	write(t, bin+"/podman.fails", "")
	expectError(t, b, "Dockerfile", events.TestFailure, "podman build")
}

func TestAPushedImageCanBePulledByItsNewName(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	b := newBuilder(t)
	check(t, tarball.WriteToFile(b.Dir+"/app.tar", name.MustParseReference("app"), randomImage(t, runtime.GOARCH)))
	built, _ := build(t, b, "app.tar")
	host := server.Listener.Addr().String()
	pushed, err := Push(t.Context(), built, host+"/team/")
	check(t, err)
	if !strings.HasPrefix(pushed, host+"/team/app:kubetest-") {
		t.Fatalf("pushed as %s", pushed)
	}
	reference, err := name.ParseReference(pushed)
	check(t, err)
	pulled, err := remote.Image(reference, remote.WithContext(t.Context()))
	check(t, err)
	if check(t, validate.Image(pulled)); digestOf(t, pulled) != built.Digest {
		t.Error("the registry holds another image")
	}
	for _, bad := range []string{"", "team", "https://" + host, host + "/Team"} {
		if CheckRegistry(bad) == nil {
			t.Errorf("%q passes for a registry", bad)
		}
	}
}
