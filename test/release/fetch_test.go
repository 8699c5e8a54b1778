// Package release drives the real binary against a release host and a bucket on loopback.
package release

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

const kubectl = "#!/bin/sh\necho the whole of kubectl\n"

// mirrored returns a sandbox with an empty cache. Its release host serves a
// marker and checksums, and leaves binaries to send.
func mirrored(t *testing.T, send http.HandlerFunc) (s *clitest.Sandbox, host *httptest.Server) {
	host = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/release/stable.txt":
			fmt.Fprintln(w, "v1.33.4")
		case strings.HasSuffix(r.URL.Path, ".sha256"):
			fmt.Fprintf(w, "%x", sha256.Sum256([]byte(kubectl)))
		default:
			send(w, r)
		}
	}))
	t.Cleanup(host.Close)
	s = clitest.New(t)
	s.Env = append(s.Env, "KUBETEST_CACHE="+s.Path("cache"), "KUBETEST_SOURCES=release", "KUBETEST_RELEASE_URL="+host.URL)
	return s, host
}

func whole(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, kubectl) }

func assertNothingPartial(t *testing.T, s *clitest.Sandbox) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(s.Path("cache")), ".", func(name string, _ fs.DirEntry, err error) error {
		if strings.Contains(name, "partial") || strings.Contains(name, ".work/") {
			t.Errorf("the cache holds %s", name)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestEightShareADownloadWhoseOwnerIsKilled(t *testing.T) {
	t.Parallel()
	var downloads atomic.Int64
	var killed atomic.Bool
	s, host := mirrored(t, func(w http.ResponseWriter, r *http.Request) {
		if killed.Load() {
			downloads.Add(1)
			whole(w, r)
			return
		}
		w.Header().Set("Content-Length", fmt.Sprint(len(kubectl)))
		fmt.Fprint(w, kubectl[:10])
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	args := []string{"fetch", "v1.33.4", "kubectl"}
	owner := s.Start(args...)
	owner.Await("a partial file", func() bool {
		partial, _ := fs.Glob(os.DirFS(s.Path("cache")), "*/.work/*/.partial-*")
		return len(partial) > 0
	})
	var others []*clitest.Process
	for range 8 {
		others = append(others, s.Start(args...))
	}
	for _, p := range others {
		p.AwaitOutput("waiting for another run")
	}
	owner.Signal(syscall.SIGSTOP) // so that it cannot be the one that the mended host answers
	killed.Store(true)
	owner.Signal(syscall.SIGKILL)
	for _, p := range others {
		if path := strings.TrimSpace(p.Wait().Expect(0).Stdout); s.Read(path) != kubectl {
			t.Errorf("%q holds %q", path, s.Read(path))
		}
	}
	if downloads.Load() != 1 {
		t.Errorf("%d downloads after the kill, want 1", downloads.Load())
	}
	assertNothingPartial(t, s)

	host.Close()
	s.Run(args...).Expect(0, "kubectl")
	s.Run("cache", "list").Expect(0, "v1.33.4", "kubectl")
}

func TestCtrlCEndsABackoff(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	s, _ := mirrored(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After", "120")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	p := s.Start("fetch", "v1.33.4", "kubectl")
	p.AwaitOutput("waiting 2m0s")
	p.SignalGroup(syscall.SIGINT)
	if outcome := p.Wait().Expect(130); outcome.Stdout != "" || requests.Load() != 1 {
		t.Errorf("printed %q after %d requests", outcome.Stdout, requests.Load())
	}
	assertNothingPartial(t, s)
}

func TestProxyIsHonoured(t *testing.T) {
	t.Parallel()
	s, proxy := mirrored(t, whole)
	s.Env = append(s.Env, "KUBETEST_RELEASE_URL=http://mirror.invalid", "HTTP_PROXY="+proxy.URL, "NO_PROXY=", "no_proxy=")
	s.Run("fetch", "release/stable", "kubectl").Expect(0, "v1.33.4")
}

func TestFetchFailures(t *testing.T) {
	t.Parallel()
	s, _ := mirrored(t, http.NotFound)
	s.Run("fetch", "v1.33", "kubectl").Expect(2, "release/stable-1.33")
	s.Run("fetch", "v1.33.4", "kubctl").Expect(2, `did you mean "kubectl"`)
	s.Run("fetch", "v1.33.4", "kubectl").Expect(3, "/release/v1.33.4/bin/", "not found")
	assertNothingPartial(t, s)
}

func TestMarkerIsRecorded(t *testing.T) {
	t.Parallel()
	s, _ := mirrored(t, whole)
	s.Run(withoutCluster(s, "true", "--extract=release/stable")...).Expect(0)
	if metadata := s.Read("_artifacts/metadata.json"); !strings.Contains(metadata, `"v1.33.4"`) {
		t.Errorf("metadata.json:\n%s", metadata)
	}
}
