package lifecycle

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// upstreamMirror serves every version. Its e2e.test notes its version and stands for the fixture suite.
func upstreamMirror(t *testing.T, fixture string) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		version := strings.Split(r.URL.Path, "/")[2]
		script := fmt.Sprintf(`#!/bin/sh
echo %s >>"$CALLS"
for arg; do shift; case $arg in *ginkgo.*|-h|--help|-test.*) set -- "$@" "$arg" ;; esac; done
exec %s "$@"
`, version, fixture)
		var archive bytes.Buffer
		zipped := gzip.NewWriter(&archive)
		files := tar.NewWriter(zipped)
		for _, name := range []string{"e2e.test", "ginkgo"} {
			_ = files.WriteHeader(&tar.Header{Name: "kubernetes/test/bin/" + name, Mode: 0o755, Size: int64(len(script))})
			_, _ = files.Write([]byte(script))
		}
		if err := errors.Join(files.Close(), zipped.Close()); err != nil {
			t.Error(err)
		}
		body := []byte(script)
		if strings.Contains(r.URL.Path, ".tar.gz") {
			body = archive.Bytes()
		}
		if strings.HasSuffix(r.URL.Path, ".sha256") {
			body = fmt.Appendf(nil, "%x", sha256.Sum256(body))
		}
		_, _ = w.Write(body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestUpstreamsSuiteIsOfTheClustersVersionUnlessAsked(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ flag, version, skew string }{
		"a cluster that was there":     {"--test", "v1.33.4", ""},
		"a cluster made by the run":    {"--up", "v1.33.4", ""},
		"a version that was asked for": {"--extract=v1.34.1", "v1.34.1", "tests v1.34.1, server v1.33.4"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			kubeconfig, _, _ := apiServer(t, "older")
			mirror := upstreamMirror(t, strings.TrimPrefix(suiteFlag(t), "--suite="))
			w.setenv("KUBETEST_SOURCES=release", "KUBETEST_RELEASE_URL="+mirror, "KUBETEST_CACHE="+w.Path("cache"))
			w.Run("--deployment=existing", "--kubeconfig="+w.Write("mine", kubeconfig),
				"--suite=kubernetes", "--test", "--focus=passes", test.flag).Expect(0)
			calls, metadata := w.calls(), w.Result("_artifacts").Metadata
			if calls[len(calls)-1] != test.version || metadata["tester-version"] != test.version || metadata["version-skew"] != test.skew {
				t.Errorf("the suites that ran: %v; metadata: %v", calls, metadata)
			}
		})
	}
}
