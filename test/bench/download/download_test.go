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
	"slices"
	"strings"
	"testing"
	"time"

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
	timed := func(argv ...string) time.Duration {
		dir := t.TempDir()
		defer os.RemoveAll(dir)
		cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "KUBETEST_CACHE="+dir, "KUBETEST_HOME="+filepath.Join(dir, "home"), "KUBETEST_SOURCES=release", "KUBETEST_RELEASE_URL="+server.URL)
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
	var ours, theirs []time.Duration
	for range rounds {
		ours = append(ours, timed(binary, "fetch", clitest.DefaultVersion, "kubectl"))
		theirs = append(theirs, timed("sh", "-c", peer, server.URL+"/kubectl"))
	}
	slices.Sort(ours)
	slices.Sort(theirs)
	a, b := ours[rounds/2], theirs[rounds/2]
	fmt.Printf("download 128 MiB, median of %d: kubetest fetch %v, curl + sha256sum %v, ratio %.2f (target 1.2)\n",
		rounds, a.Round(time.Millisecond), b.Round(time.Millisecond), a.Seconds()/b.Seconds())
}
