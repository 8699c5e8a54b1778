// Package buckettest runs fake-gcs-server on loopback, behind faults that a test chooses.
package buckettest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/fsouza/fake-gcs-server/fakestorage"
)

// Bucket is the one bucket that exists.
const Bucket = "test-bucket"

// Fault is what happens to a request.
type Fault int

// The faults.
const (
	None        Fault = iota
	Unavailable       // 503
	Reset             // the connection drops before the request is handled
	LostAnswer        // the connection drops after it
	Garbled           // one byte of the content changes on the way
	Stall             // nothing comes back
	Forbidden         // 403
)

// Server is a running emulator. Its URL is the value for STORAGE_EMULATOR_HOST.
type Server struct {
	URL  string
	fake *fakestorage.Server

	mu      sync.Mutex
	inject  func(object string, attempt int) Fault
	seen    map[string]int
	written []string
}

// New starts a server that stops with the test.
func New(t testing.TB) *Server {
	t.Helper()
	fake, err := fakestorage.NewServerWithOptions(fakestorage.Options{NoListener: true})
	if err != nil {
		t.Fatal(err)
	}
	fake.CreateBucketWithOpts(fakestorage.CreateBucketOpts{Name: Bucket})
	s := &Server{fake: fake}
	s.Inject(func(string, int) Fault { return None })
	front := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		front.CloseClientConnections()
		front.Close()
		fake.Stop()
	})
	s.URL = front.URL
	return s
}

// Inject chooses the fault of each request from now on. object is the name that is
// written, or the path that is read; attempt counts the requests for it from 0.
func (s *Server) Inject(choose func(object string, attempt int) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inject, s.seen = choose, map[string]int{}
}

// FailFirst returns a choice for Inject: each object meets faults in turn, and then none.
func FailFirst(faults ...Fault) func(string, int) Fault {
	return func(_ string, attempt int) Fault {
		if attempt < len(faults) {
			return faults[attempt]
		}
		return None
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	object := r.URL.Path
	if r.Method == http.MethodPost {
		object = r.URL.Query().Get("name")
	}
	s.mu.Lock()
	fault := s.inject(object, s.seen[object])
	s.seen[object]++
	s.mu.Unlock()

	switch fault {
	case Unavailable:
		http.Error(w, "try again", http.StatusServiceUnavailable)
		return
	case Forbidden:
		http.Error(w, "access denied", http.StatusForbidden)
		return
	case Reset:
		panic(http.ErrAbortHandler)
	case Stall:
		<-r.Context().Done()
		return
	case LostAnswer:
		w = httptest.NewRecorder()
		defer panic(http.ErrAbortHandler)
	case Garbled:
		// The content is the last part of the body, and may be empty.
		if end := bytes.LastIndex(body, []byte("\r\n--")); end > 0 && !bytes.HasSuffix(body[:end], []byte("\r\n\r\n")) {
			body[end-1] ^= 1
		}
	}
	if r.Method == http.MethodPost {
		s.mu.Lock()
		s.written = append(s.written, object)
		s.mu.Unlock()
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.fake.HTTPHandler().ServeHTTP(w, r)
}

// Written returns the object of each write that reached the emulator, in order.
func (s *Server) Written() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.written)
}

// Objects returns what the bucket holds, by name.
func (s *Server) Objects() map[string]fakestorage.Object {
	objects := map[string]fakestorage.Object{}
	for _, name := range s.Written() {
		if object, err := s.fake.GetObject(Bucket, name); err == nil {
			objects[name] = object
		}
	}
	return objects
}
