package release

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
)

// world is a machine with an empty cache, a PATH of its own and a release host on loopback.
type world struct {
	Fetcher
	t   *testing.T
	bin string

	mu       sync.Mutex
	files    map[string]string
	requests map[string]int
	warnings strings.Builder
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, bin: t.TempDir(), files: map[string]string{}, requests: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.requests[r.URL.Path[1:]]++
		if content, ok := w.files[r.URL.Path[1:]]; ok {
			_, _ = rw.Write([]byte(content))
		} else {
			http.NotFound(rw, r)
		}
	}))
	t.Cleanup(server.Close)
	w.Fetcher = Fetcher{
		CacheDir: filepath.Join(t.TempDir(), "a [cache]"), ReleaseURL: server.URL, Sources: []Source{Official},
		Env: []string{"PATH=" + w.bin, "HOME=" + t.TempDir()},
		Log: slog.New(slog.NewTextHandler(&w.warnings, &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	return w
}

// cached returns the path of a binary, and whether the cache holds it whole.
func (w *world) cached(r Release, name string) (path string, ok bool) {
	e := w.cache().entry(r, name)
	return string(e), e.use() == nil
}

// host publishes a file and its checksum.
func (w *world) host(path, content string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.files[path], w.files[path+".sha256"] = content, fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
}

func (w *world) hostBinary(dir, name string) {
	w.host(dir+"/bin/"+hostPlatform+"/"+name, name+" of "+dir)
}

func (w *world) asked(path string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.requests[path]
}

func (w *world) tryResolve(value string) (Release, error) {
	e, err := ParseExtract(value)
	if err != nil {
		return Release{}, err
	}
	return w.Resolve(w.t.Context(), e)
}

func (w *world) resolved(value string) Release {
	w.t.Helper()
	r, err := w.tryResolve(value)
	must(w.t, err)
	return r
}

// expect fetches a binary, checks its content and returns its path.
func (w *world) expect(r Release, name, content string) string {
	w.t.Helper()
	paths, err := w.Binaries(w.t.Context(), r, name)
	must(w.t, err)
	if got := read(w.t, paths[name]); got != content || !isExecutable(paths[name]) {
		w.t.Errorf("%s holds %q, want an executable that holds %q", paths[name], got, content)
	}
	return paths[name]
}

func (w *world) expectWarning(text string) {
	w.t.Helper()
	if !strings.Contains(w.warnings.String(), text) {
		w.t.Errorf("no warning holds %q:\n%s", text, &w.warnings)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, class events.Class, text string) {
	t.Helper()
	if err == nil || events.ClassOf(err, "") != class || !strings.Contains(err.Error(), text) {
		t.Errorf("want a %s error that holds %q, got (%s) %v", class, text, events.ClassOf(err, ""), err)
	}
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o755)))
	return path
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

// script is a program that may use the system's tools, whatever its caller's PATH.
func script(body string) string { return "#!/bin/sh\nPATH=/usr/bin:/bin\n" + body + "\n" }

// targz packs headers that have no content, and then files.
func targz(t *testing.T, files map[string]string, headers ...tar.Header) string {
	t.Helper()
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	for _, header := range headers {
		must(t, archive.WriteHeader(&header))
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(t, archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))}))
		_, err := archive.Write([]byte(files[name]))
		must(t, err)
	}
	_ = archive.Close() // fails after a header that claims content
	must(t, zipper.Close())
	return packed.String()
}
