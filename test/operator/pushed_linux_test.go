package operator_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/kubetest/kubetest/testutil/clitest"
)

// countingRegistry knows how many manifests it has, of images and of claims to them, and can be out of order.
type countingRegistry struct {
	host      string
	broken    atomic.Bool
	manifests sync.Map // by digest
}

func newCountingRegistry(t *testing.T) *countingRegistry {
	c, images := &countingRegistry{}, registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.broken.Load() {
			panic(http.ErrAbortHandler)
		}
		images.ServeHTTP(w, r)
		if _, target, ok := strings.Cut(r.URL.Path, "/manifests/"); ok && r.Method == http.MethodPut {
			c.manifests.Store(w.Header().Get("Docker-Content-Digest"), true)
		} else if ok && r.Method == http.MethodDelete {
			c.manifests.Delete(target)
		}
	}))
	t.Cleanup(server.Close)
	c.host = server.Listener.Addr().String()
	return c
}

func (c *countingRegistry) expect(t *testing.T, when string, want int) {
	t.Helper()
	got := 0
	for range c.manifests.Range {
		got++
	}
	if got != want {
		t.Fatalf("%s the registry has %d manifests, want %d", when, got, want)
	}
}

func pushingProject(t *testing.T) (s *clitest.Sandbox, edit func(word string), images *countingRegistry) {
	s, edit = greetingProject(t)
	images = newCountingRegistry(t)
	s.Write("kubetest.yaml", "images: {'app:latest': {go: ., optional: true}}\nimage-registry: '"+images.host+"'\n")
	edit("first")
	return s, edit, images
}

func TestPushedImagesLastAsLongAsTheirCluster(t *testing.T) {
	t.Parallel()
	s, edit, images := pushingProject(t)
	for _, name := range []string{"a", "b"} {
		s.Run("--up", "--simulate", "--nodes=1", "--cluster="+name).Expect(0)
	}
	edit("second")
	s.Run("--test-cmd=true", "--cluster=a").Expect(0)
	images.expect(t, "with both clusters kept", 5)
	s.Run("--down", "--cluster=a").Expect(0)
	images.expect(t, "with one cluster kept", 2)
	s.Run("reset", "--cluster=b").Expect(0)
	images.expect(t, "after a reset", 2)

	images.broken.Store(true)
	s.Run("--down", "--cluster=b").Expect(4, "delete the image", "kubetest sweep")
	images.broken.Store(false)
	s.Run("sweep").Expect(0)
	images.expect(t, "after the sweep", 0)
	s.AssertClean()
}

func TestPushedImagesGoWhenTheRunnerIsKilled(t *testing.T) {
	t.Parallel()
	s, _, images := pushingProject(t)
	job := []string{"--up", "--down", "--simulate", "--nodes=1", "--test-cmd=./wait.sh"}
	s.Write("wait.sh", "#!/bin/sh\n: >began\nexec sleep 600\n")
	images.broken.Store(true)
	s.Run(job...).Expect(3, "push the image") // what was never pushed is no leak
	images.broken.Store(false)

	run := s.Start(job...)
	run.Await("the test", func() bool { _, err := os.Stat(s.Path("began")); return err == nil })
	images.expect(t, "during the test", 2)
	run.Signal(syscall.SIGKILL)
	clitest.Eventually(t, "the guardian to end", func() bool { return len(s.Processes()) == 0 })
	images.expect(t, "after the guardian", 0)
	s.AssertClean()
}
