package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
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
	"go.yaml.in/yaml/v3"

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
	check(t, os.Truncate(filepath.Join(filepath.Dir(first.Archive), "program"), 100_000))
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

		"{dockerfil: docs}":                     "did you mean",
		"{dockerfile: docs}":                    "holds no Dockerfile",
		"{go: ., pull: redis}":                  "several sources",
		"{go: ., target: /manager}":             "is its path",
		"{dockerfile: docs, base: alpine}":      "are for a Go program",
		"{go: ., files: {docs: docs}}":          "an absolute one in the image",
		"{dockerfile: docs, args: {A=b}}":       "name of a build argument",
		"{dockerfile: docs, args: [A=b]}":       "cannot unmarshal",
		"{pull: 'https://example.test/redis/'}": "want an image of a registry",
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
	if early, _ := build(t, b, "foreign.tar"); early.Arch != "s390x" {
		t.Errorf("before the nodes are known, an archive for s390x gave %+v", early)
	}
	b.Arch = "s390x"
	for _, source := range []string{"foreign.tar", "layout"} {
		if built, _ := build(t, b, source); built.Digest != digestOf(t, foreign) {
			t.Errorf("%s gave another image than the nodes'", source)
		}
	}
	b.Arch = runtime.GOARCH
	expectError(t, b, "foreign.tar", events.Usage, "is for linux/s390x")
	write(t, b.Dir+"/oci.tar.gz", packed.String()[:packed.Len()/2])
	expectError(t, b, "oci.tar.gz", events.Usage, "unexpected EOF")
}

// filesOf returns the content of each regular file of an image.
func filesOf(t *testing.T, image v1.Image) map[string]string {
	found := map[string]string{}
	for files := tar.NewReader(mutate.Extract(image)); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return found
		}
		check(t, err)
		data, err := io.ReadAll(files)
		check(t, err)
		found[header.Name] = string(data)
	}
}

// writeArchive writes an image of one layer for each text, of which those that begin with "z" are gzipped. Its time is always the same.
func writeArchive(t *testing.T, file string, texts ...string) {
	var archive bytes.Buffer
	files := tar.NewWriter(&archive)
	config := v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}}
	entry := tarball.Descriptor{Config: "config"}
	for _, text := range texts {
		var plain, zipped bytes.Buffer
		inner, zipper := tar.NewWriter(&plain), gzip.NewWriter(&zipped)
		check(t, errors.Join(addBytes(inner, text, []byte(text)), inner.Close()))
		id, _, err := v1.SHA256(io.TeeReader(bytes.NewReader(plain.Bytes()), zipper))
		check(t, errors.Join(err, zipper.Close()))
		stored := plain.Bytes()
		if text[0] == 'z' {
			stored = zipped.Bytes()
		}
		check(t, addBytes(files, text, stored))
		config.RootFS.DiffIDs, entry.Layers = append(config.RootFS.DiffIDs, id), append(entry.Layers, text)
	}
	for name, value := range map[string]any{"config": config, "manifest.json": tarball.Manifest{entry}} {
		data, err := json.Marshal(value)
		check(t, errors.Join(err, addBytes(files, name, data)))
	}
	check(t, errors.Join(files.Close(), os.WriteFile(file, archive.Bytes(), 0o644), os.Chtimes(file, time.Time{}, time.Unix(1, 0))))
}

func TestAnArchiveIsKnownByItsContentAndMayMixPlainAndGzippedLayers(t *testing.T) {
	b := newBuilder(t)
	for _, texts := range [][]string{{"a", "b"}, {"a", "c"}, {"a", "z"}, {"z", "a"}} {
		writeArchive(t, b.Dir+"/app.tar", texts...)
		_, image := build(t, b, "app.tar")
		if got := filesOf(t, image); !maps.Equal(got, map[string]string{texts[0]: texts[0], texts[1]: texts[1]}) {
			t.Errorf("the layers %v gave %v", texts, got)
		}
	}
}

func TestADockerfilesImageIsTheOutputOfItsBuild(t *testing.T) {
	b, bin, wanted := newBuilder(t), t.TempDir(), randomImage(t, runtime.GOARCH)
	b.Env = []string{"PATH=" + bin}
	write(t, b.Dir+"/Dockerfile", "FROM scratch\n")
	write(t, b.Dir+"/tools.go", "package tools\n")
	expectError(t, b, ".", events.Infrastructure, "needs Docker, Podman")

	// Like a builder of buildx in a container, it keeps its result without --load.
	check(t, tarball.WriteToFile(bin+"/docker.tar", name.MustParseReference("built"), wanted))
	write(t, bin+"/docker", `#!/bin/sh
echo "$*" >>$0.calls
case "$*" in
*--help) ! [ -e $0.old ] ;;
build*) [ -e $0.fails ] && { /bin/cat $0.fails; exit 1; }; case "$*" in *--load*) echo "${3#--tag=}" >>$0.tags ;; esac ;;
images*) /bin/cat $0.tags ;;
image*) /bin/grep -qx "$4" $0.tags && echo id ;;
rmi*) /bin/sed -i "\\|$2|d" $0.tags ;;
save*) /bin/cat $0.tar ;;
esac
`)
	for range 2 {
		if built, _ := build(t, b, "{context: ., target: release, args: {FLAVOUR: mint}}"); built.Digest != digestOf(t, wanted) {
			t.Error("it is not the engine's image")
		}
	}
	calls, _ := os.ReadFile(bin + "/docker.calls")
	asked := "--file=" + b.Dir + "/Dockerfile --load --target=release --build-arg=FLAVOUR=mint " + b.Dir + "\n"
	if bytes.Count(calls, []byte(asked)) != 2 || bytes.Count(calls, []byte("\nsave ")) != 1 {
		t.Errorf("want two builds and one save, got:\n%s", calls)
	}
	if tags, _ := os.ReadFile(bin + "/docker.tags"); bytes.Count(tags, []byte("\n")) != 1 {
		t.Errorf("want only the last build in the engine, got:\n%s", tags)
	}
	expectError(t, b, "{engine: absent}", events.Usage, "build or pull it first")
	write(t, bin+"/docker.old", "")
	expectError(t, b, "{context: ., target: release}", events.Infrastructure, "left no image in the engine")
	write(t, bin+"/docker.fails", "no such stage")
	expectError(t, b, "Dockerfile", events.TestFailure, "docker build")
	write(t, bin+"/docker.fails", "write layer: no space left on device")
	expectError(t, b, "Dockerfile", events.Infrastructure, "no space left")
}

func TestAnInterruptedBuildLeavesNothingInTMPDIR(t *testing.T) {
	b, temporary := newBuilder(t), t.TempDir()
	write(t, b.Dir+"/go.mod", "module app\ngo 1.24\n")
	write(t, b.Dir+"/main.go", "package main\nfunc main() {}\n")
	write(t, b.Dir+"/tool", "#!/bin/sh\nkill -KILL $PPID\n")
	b.Env = append(os.Environ(), "TMPDIR="+temporary, "GOFLAGS=-toolexec="+b.Dir+"/tool")
	expectError(t, b, ".", events.TestFailure, "killed")
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

// serveRegistry returns the host of an empty registry.
func serveRegistry(t *testing.T) string {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestAGoProgramTakesABaseAndFiles(t *testing.T) {
	b, host := newBuilder(t), serveRegistry(t)
	base, err := mutate.Config(randomImage(t, runtime.GOARCH), v1.Config{User: "7", Cmd: []string{"sh"}, Env: []string{"A=b"}})
	check(t, err)
	tag, err := name.NewTag(host + "/base:1")
	check(t, errors.Join(err, remote.Write(tag, base)))
	if pulled, _ := build(t, b, "{pull: '"+tag.String()+"'}"); pulled.Digest != digestOf(t, base) {
		t.Error("it is not the registry's image")
	}

	write(t, b.Dir+"/go.mod", "module app\ngo 1.24\n")
	write(t, b.Dir+"/main.go", "package main\nfunc main() {}\n")
	write(t, b.Dir+"/note", "linked")
	source := "{go: ., path: /tool, base: '" + tag.String() + "', files: {templates: /srv/templates, note: /etc/}}"
	for _, page := range []string{"first", "other"} {
		write(t, b.Dir+"/templates/a/page", page)
		_ = os.Symlink("../note", b.Dir+"/templates/link")
		_, image := build(t, b, source)
		files := filesOf(t, image)
		for file, want := range map[string]string{"srv/templates/a/page": page, "srv/templates/link": "linked", "etc/note": "linked"} {
			if files[file] != want {
				t.Errorf("%s holds %q, want %q", file, files[file], want)
			}
		}
		for file := range filesOf(t, base) {
			if _, kept := files[file]; !kept {
				t.Errorf("the base's %s is missing", file)
			}
		}
		config, err := image.ConfigFile()
		check(t, err)
		if c := config.Config; fmt.Sprint(c.User, c.Entrypoint, c.Cmd, c.Env) != "7[/tool] [] [A=b]" {
			t.Errorf("the configuration is %+v", config.Config)
		}
	}
	check(t, os.Symlink("..", b.Dir+"/templates/a/up"))
	expectError(t, b, source, events.Usage, "leads to a directory that holds it")
}

func TestAKoNameIsLaidOutAsKoDoes(t *testing.T) {
	b := newBuilder(t)
	write(t, b.Dir+"/go.mod", "module example.test/App\ngo 1.24\n")
	write(t, b.Dir+"/cmd/say_it/main.go", "package main\nfunc main() {}\n")
	write(t, b.Dir+"/cmd/say_it/kodata/page", "text")
	source, err := b.KoSource(t.Context(), "ko://example.test/App/cmd/say_it")
	check(t, err)
	built, err := b.Build(t.Context(), []Source{source})
	check(t, err)
	tag, err := name.NewTag("ko.local/example-test/app/cmd/say-it:kubetest-" + built[0].Digest[7:23])
	check(t, err)
	image, err := tarball.ImageFromPath(built[0].Archive, &tag)
	check(t, err)
	config, err := image.ConfigFile()
	check(t, err)
	files := filesOf(t, image)
	told := slices.Contains(config.Config.Env, "KO_DATA_PATH=/var/run/ko")
	if files["var/run/ko/page"] != "text" || files["ko-app/say_it"] == "" || !told {
		t.Errorf("it has %v and %+v", slices.Sorted(maps.Keys(files)), config.Config)
	}
	if _, err := b.KoSource(t.Context(), "ko://example.test/App/absent"); events.ClassOf(err, "") != events.TestFailure {
		t.Errorf("a package that is not there gave %v", err)
	}
}

func TestASourceSurvivesBeingWrittenDown(t *testing.T) {
	for _, text := range []string{
		"./cmd:/manager", "app.tar", "{engine: 'legacy:dev', optional: true}",
		"{go: ./cmd, path: /tool, base: 'alpine:3.22', files: {./templates: /templates}}",
		"{dockerfile: build/Dockerfile, context: ., target: release, args: {LONG: '" + strings.Repeat("a word, ", 30) + "', PORT: 80}}",
	} {
		source, err := Parse("app", text)
		check(t, err)
		fromText, err := Parse("app", source.String())
		check(t, err)
		document, err := yaml.Marshal(source)
		fromYAML := Source{Name: "app"}
		check(t, errors.Join(err, yaml.Unmarshal(document, &fromYAML)))
		if !reflect.DeepEqual(fromText, source) || !reflect.DeepEqual(fromYAML, source) {
			t.Errorf("%s became %#v and %#v", text, fromText, fromYAML)
		}
	}
}

func TestAPushedImageCanBePulledByItsNewName(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	b, host := newBuilder(t), serveRegistry(t)
	check(t, tarball.WriteToFile(b.Dir+"/app.tar", name.MustParseReference("app"), randomImage(t, runtime.GOARCH)))
	built, _ := build(t, b, "app.tar")
	pushed, err := Push(t.Context(), built, host+"/team/", "kaaaaaaaaaaa", func(Pushed) error { return nil })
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
