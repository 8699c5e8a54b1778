// Package boskostest is a Boskos server for tests.
package boskostest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Server lends the resources of one type.
type Server struct {
	URL string
	// UserData comes with each resource that is acquired.
	UserData map[string]string

	mu        sync.Mutex
	kind      string
	resources []*Resource
	calls     []Call
	failures  map[string]int
	failure   int
	before    func(verb string)
}

// Resource is a project and who holds it.
type Resource struct {
	Name  string `json:"name"`
	State string `json:"state"`
	Owner string `json:"owner"`
}

// Call is one request: its verb (acquire, update or release) and our answer.
type Call struct {
	Verb   string
	Status int
}

// New starts a server on loopback whose named resources are free.
func New(t testing.TB, kind string, names ...string) *Server {
	s := &Server{kind: kind, failures: map[string]int{}, before: func(string) {}}
	for _, name := range names {
		s.resources = append(s.resources, &Resource{Name: name, State: "free"})
	}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Resource returns the present state of the named resource.
func (s *Server) Resource(name string) Resource {
	s.mu.Lock()
	defer s.mu.Unlock()
	return *s.named(name)
}

// Set changes a resource behind its holder's back, as the reaper or another job would.
func (s *Server) Set(name, state, owner string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*s.named(name) = Resource{Name: name, State: state, Owner: owner}
}

// Fail answers the next n calls of verb with 500.
func (s *Server) Fail(verb string, n int) { s.failWith(http.StatusInternalServerError, verb, n) }

// FailReads answers the next n calls of verb with 404, as Boskos does when it cannot read its storage.
func (s *Server) FailReads(verb string, n int) { s.failWith(http.StatusNotFound, verb, n) }

func (s *Server) failWith(status int, verb string, n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure, s.failures[verb] = status, n
}

// Before sets a function that runs before each call is served.
func (s *Server) Before(hook func(verb string)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.before = hook
}

// Count returns how many calls of verb were answered with status.
func (s *Server) Count(verb string, status int) int {
	return len(slices.DeleteFunc(s.Calls(), func(c Call) bool { return c != Call{verb, status} }))
}

// Calls returns every call so far, in order.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	verb := strings.TrimPrefix(r.URL.Path, "/")
	s.mu.Lock()
	before := s.before
	s.mu.Unlock()
	before(verb)

	s.mu.Lock()
	defer s.mu.Unlock()
	status, body := s.answer(verb, r)
	s.calls = append(s.calls, Call{verb, status})
	w.WriteHeader(status)
	fmt.Fprintln(w, body)
}

func (s *Server) answer(verb string, r *http.Request) (int, string) {
	query := r.URL.Query()
	switch {
	case s.failures[verb] > 0:
		s.failures[verb]--
		return s.failure, "injected failure"
	case r.Method != http.MethodPost:
		return http.StatusMethodNotAllowed, "only POST is accepted"
	case query.Get("owner") == "":
		return http.StatusBadRequest, "owner must be set"
	case verb == "acquire" && query.Get("type") != s.kind:
		return http.StatusNotFound, fmt.Sprintf("resource type %q does not exist", query.Get("type"))
	case verb == "acquire":
		for _, resource := range s.resources {
			if resource.State == query.Get("state") && resource.Owner == "" {
				resource.State, resource.Owner = query.Get("dest"), query.Get("owner")
				body, _ := json.Marshal(struct {
					*Resource
					UserData map[string]string `json:"userdata"`
				}{resource, s.UserData})
				return http.StatusOK, string(body)
			}
		}
		return http.StatusNotFound, "no available resource"
	}
	resource := s.named(query.Get("name"))
	switch {
	case resource == nil:
		return http.StatusNotFound, "no such resource"
	case resource.Owner != query.Get("owner"):
		return http.StatusUnauthorized, "owner mismatch"
	case verb == "update" && resource.State != query.Get("state"):
		return http.StatusConflict, "state mismatch"
	case verb == "release":
		resource.State, resource.Owner = query.Get("dest"), ""
	}
	return http.StatusOK, ""
}

func (s *Server) named(name string) *Resource {
	for _, resource := range s.resources {
		if resource.Name == name {
			return resource
		}
	}
	return nil
}
