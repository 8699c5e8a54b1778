package pull_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/kubetest/kubetest/internal/pull"
)

// world is a registry that holds library/app:1 for two architectures, and a Puller whose mirror it is.
type world struct {
	pull.Puller
	server *httptest.Server
	image  v1.Image
	logged bytes.Buffer

	mu       sync.Mutex
	requests []string
	// meddle, if it returns true, has answered in the registry's place.
	meddle func(http.ResponseWriter, *http.Request) bool
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newWorld(t *testing.T) *world {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	w := &world{}
	real := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	w.server = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.requests = append(w.requests, r.Method+" "+r.URL.Path+" "+r.Header.Get("Range"))
		if w.meddle == nil || !w.meddle(out, r) {
			real.ServeHTTP(out, r)
		}
	}))
	t.Cleanup(w.server.Close)
	w.Puller = pull.Puller{CacheDir: t.TempDir(), Mirror: w.server.URL, Log: slog.New(slog.NewTextHandler(&w.logged, nil))}
	w.push(t)
	return w
}

func (w *world) push(t *testing.T) {
	on := func(arch string) v1.Descriptor {
		return v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}
	}
	w.image = must(random.Image(4096, 2))
	index := mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: must(random.Image(64, 1)), Descriptor: on("arm64")},
		mutate.IndexAddendum{Add: w.image, Descriptor: on("amd64")})
	if err := remote.WriteIndex(must(name.NewTag(w.server.Listener.Addr().String()+"/library/app:1")), index); err != nil {
		t.Fatal(err)
	}
	w.requests = nil
}

// pull checks that app:1 arrives whole, and returns the requests for blobs that it took.
func (w *world) pull(t *testing.T) []string {
	t.Helper()
	w.requests = nil
	got, err := w.Image(t.Context(), "app:1", "amd64")
	if err == nil {
		err = validate.Image(got)
	}
	if err != nil {
		t.Fatal(err)
	}
	if must(got.Digest()) != must(w.image.Digest()) || !strings.HasPrefix(got.Source, "docker.io/library/app@sha256:") {
		t.Errorf("got another image: %s", got.Source)
	}
	return slices.DeleteFunc(w.requests, func(request string) bool { return !strings.Contains(request, "/blobs/") })
}

func (w *world) fails(t *testing.T, reference, arch, want string) {
	t.Helper()
	if _, err := w.Image(t.Context(), reference, arch); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", reference, err, want)
	}
}

func (w *world) firstLayer() (digest v1.Hash, content []byte) {
	layer := must(w.image.Layers())[0]
	return must(layer.Digest()), must(io.ReadAll(must(layer.Compressed())))
}

func TestTheCacheServesLaterPulls(t *testing.T) {
	w := newWorld(t)
	var done, total int64
	w.Progress = func(_ string, d, all int64) { done, total = d, all }
	if blobs := w.pull(t); len(blobs) != 3 || done != total || total < 8192 {
		t.Errorf("the first pull: %q, and %d of %d bytes", blobs, done, total)
	}
	if blobs := w.pull(t); len(blobs) != 0 {
		t.Errorf("the second pull: %q", blobs)
	}
	digest, _ := w.firstLayer()
	if err := os.Truncate(filepath.Join(w.CacheDir, "registry", "blobs", digest.Hex), 10); err != nil {
		t.Fatal(err)
	}
	if blobs := w.pull(t); len(blobs) != 1 {
		t.Errorf("with a damaged layer: %q", blobs)
	}
	w.push(t) // the tag moves
	w.pull(t)
	w.fails(t, "app:2", "amd64", "not found")
	w.fails(t, "app:1", "riscv64", "no image for linux/riscv64")
	if w.logged.Len() > 0 {
		t.Errorf("it logged: %s", &w.logged)
	}
	w.server.Close()
	if w.pull(t); !strings.Contains(w.logged.String(), `level=WARN msg="using the cached image docker.io/library/app:1`) {
		t.Errorf("offline it logged: %s", &w.logged)
	}
	w.fails(t, "other:1", "amd64", "connection refused")
}

func TestFailuresAreRetriedAndLayersResumed(t *testing.T) {
	w := newWorld(t)
	digest, content := w.firstLayer()
	tries := 0
	w.meddle = func(out http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, digest.Hex) {
			return false
		}
		switch tries++; tries {
		case 1:
			out.WriteHeader(http.StatusServiceUnavailable)
		case 2:
			out.Header().Set("Content-Length", fmt.Sprint(len(content)))
			_, _ = out.Write(content[:1000])
		default:
			http.ServeContent(out, r, "", time.Time{}, bytes.NewReader(content))
		}
		return true
	}
	if blobs := w.pull(t); tries != 3 || !strings.HasSuffix(blobs[len(blobs)-1], "bytes=1000-") {
		t.Errorf("it asked: %q", blobs)
	}
}

func TestWrongBytesAreRefused(t *testing.T) {
	w := newWorld(t)
	digest, content := w.firstLayer()
	for part, wrong := range map[string][]byte{digest.Hex: make([]byte, len(content)), must(w.image.Digest()).Hex: []byte("{}")} {
		w.CacheDir = t.TempDir()
		w.meddle = func(out http.ResponseWriter, r *http.Request) bool {
			return strings.HasSuffix(r.URL.Path, part) && must(out.Write(wrong)) > 0
		}
		w.fails(t, "app:1", "amd64", "unexpected digest")
		w.meddle = nil
		w.pull(t)
	}
}

func TestLogins(t *testing.T) {
	w := newWorld(t)
	w.meddle = func(out http.ResponseWriter, r *http.Request) bool {
		if _, password, _ := r.BasicAuth(); password == "right" {
			return false
		}
		out.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		out.WriteHeader(http.StatusUnauthorized)
		return true
	}
	auths := func(registry, password string) string {
		return fmt.Sprintf(`{%q: {"auth": %q}}`, registry, base64.StdEncoding.EncodeToString([]byte("me:"+password)))
	}
	mirror := w.server.Listener.Addr().String()
	for _, c := range []struct {
		secret, docker string
		works          bool
	}{
		{"{}", "{}", false},
		{`{"auths": ` + auths("https://index.docker.io/v1/", "right") + `}`, "{}", true},
		{auths("*.docker.io/library", "right"), "{}", true},
		{auths("docker.io/team", "right"), "{}", false},
		{auths("example.com", "right"), "{}", false},
		{auths(mirror, "wrong"), auths(mirror, "right"), true},
		{"{}", auths("https://index.docker.io/v1/", "right"), false},
	} {
		w.Logins = must(pull.ParseLogins([]byte(c.secret)))
		if err := os.WriteFile(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"),
			[]byte(`{"auths": `+c.docker+`}`), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := w.Image(t.Context(), "app:1", "amd64"); c.works != (err == nil) ||
			err != nil && !strings.Contains(err.Error(), "denied") {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestTheCacheIsARegistry(t *testing.T) {
	w := newWorld(t)
	cache := httptest.NewServer(w.Puller)
	defer cache.Close()
	digest, content := w.firstLayer()
	for resource, want := range map[string]string{
		"manifests/" + must(w.image.Digest()).String(): string(must(w.image.RawManifest())),
		"blobs/" + digest.String():                     string(content),
		"manifests/2":                                  "not found",
	} {
		response := must(http.Get(cache.URL + "/v2/library/app/" + resource + "?ns=docker.io"))
		if got := must(io.ReadAll(response.Body)); !strings.HasPrefix(string(got), want) {
			t.Errorf("%s: %s %.100q", resource, response.Status, got)
		}
		_ = response.Body.Close()
	}
	if blobs := w.pull(t); len(blobs) != 2 {
		t.Errorf("after a node's pull of one layer: %q", blobs)
	}
}

func TestCheckMirror(t *testing.T) {
	for mirror, valid := range map[string]bool{
		"http://127.0.0.1:5000": true, "https://example.com/hub/": true,
		"127.0.0.1:5000": false, "example.com": false, "ftp://example.com": false, "https://me:secret@example.com": false,
	} {
		if err := pull.CheckMirror(mirror); valid != (err == nil) {
			t.Errorf("%s: %v", mirror, err)
		}
	}
}
