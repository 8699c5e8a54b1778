//go:build bench

// Package download compares a verified download with curl and sha256sum.
package download

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubetest/kubetest/testutil/benchtest"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func TestAgainstCurl(t *testing.T) {
	const rounds = 7
	content := make([]byte, 128<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	sum := fmt.Sprintf("%x", sha256.Sum256(content))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".sha256") {
			fmt.Fprint(w, sum)
			return
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}))
	defer server.Close()

	// Each command prints the path of what it downloaded.
	timed := func(t *testing.T, argv ...string) time.Duration {
		dir := t.TempDir()
		defer os.RemoveAll(dir)
		cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "KUBETEST_CACHE="+dir, "KUBETEST_HOME="+filepath.Join(dir, "home"),
			"KUBETEST_SOURCES=release", "KUBETEST_RELEASE_URL="+server.URL)
		start := time.Now()
		path, err := cmd.Output()
		took := time.Since(start)
		if got, _ := os.ReadFile(strings.TrimSpace(string(path))); err != nil || !bytes.Equal(got, content) {
			t.Fatalf("%v: wrong bytes at %q: %v", argv, path, err)
		}
		return took
	}
	const peer = `curl -fsS -o f "$0" && echo "$(curl -fsS "$0.sha256")  f" | sha256sum -c >&2 && echo "$PWD/f"`
	binary := clitest.Binary(t)
	benchtest.Compare(t, benchtest.Row{Work: "seconds to download and verify 128 MiB", Peer: "curl and sha256sum", AtMost: 1.2}, rounds,
		func(t *testing.T) float64 {
			return timed(t, binary, "fetch", clitest.DefaultVersion, "kubectl").Seconds()
		},
		func(t *testing.T) float64 { return timed(t, "sh", "-c", peer, server.URL+"/kubectl").Seconds() })
}
