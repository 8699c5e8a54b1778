// Package fakecloud is Compute Engine, GKE and AWS for tests. The fakes keep
// state, refuse to delete what is in use, page their lists, and finish an
// operation only as it is polled. They speak the wire formats and import no SDK.
package fakecloud

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// pageSize is small, so that every list of interest has several pages.
const pageSize = 3

// Fault is what becomes of a call.
type Fault int

const (
	// Serve answers it.
	Serve Fault = iota
	// Refuse denies permission for it.
	Refuse
	// Throttle asks the caller to slow down.
	Throttle
	// LoseReply carries it out, and then answers with a server error.
	LoseReply
)

// Cloud is what the fakes have in common.
type Cloud interface {
	// Intercept sets the function that decides each call's fate, and forgets the calls so far.
	// A call is named by its action and by how often that has come, as in "CreateSubnet #2".
	Intercept(func(call string) Fault)
	Calls() []string
	// Inventory lets all that is under way finish, and lists what exists then.
	Inventory() []string
	// Unmarked lists the resources whose creating call did not mention text.
	Unmarked(text string) []string
	// Litter creates what the controllers of a cluster would for some Services and a claim.
	// The disk, whose handle it returns, is attached to node.
	Litter(prefix string) (disk, node string)
	// Exhaust leaves a zone without capacity.
	Exhaust(zone string)
	// Exposed lists the ports that a firewall opens to the whole internet.
	Exposed() []string
	// Privileged lists the machines that have cloud credentials.
	Privileged() []string
}

// front is the HTTP side of a fake. Its lock guards the whole fake.
type front struct {
	URL string

	mu        sync.Mutex
	intercept func(string) Fault
	counts    map[string]int
	calls     []string
	exhausted []string
}

func (f *front) listen(t testing.TB, handler http.HandlerFunc) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	f.URL = server.URL
	f.Intercept(nil)
}

func (f *front) Intercept(decide func(call string) Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.intercept, f.counts, f.calls = decide, map[string]int{}, nil
}

func (f *front) Calls() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.calls)
}

func (f *front) Exhaust(zone string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.exhausted = append(f.exhausted, zone)
}

// fate runs the interceptor without the lock, so that it may block.
func (f *front) fate(action string) Fault {
	f.mu.Lock()
	f.counts[action]++
	call, decide := fmt.Sprintf("%s #%d", action, f.counts[action]), f.intercept
	f.calls = append(f.calls, call)
	f.mu.Unlock()
	if decide == nil {
		return Serve
	}
	return decide(call)
}

// refusal is an error reply.
type refusal struct {
	status        int
	code, message string
}

func refuse(status int, code, format string, args ...any) *refusal {
	return &refusal{status, code, fmt.Sprintf(format, args...)}
}

// page cuts one page out of a sorted list of keys. A token is the last key of the page before.
func page(keys []string, token string) (chosen []string, next string) {
	keys = slices.DeleteFunc(keys, func(key string) bool { return key <= token })
	if len(keys) > pageSize {
		return keys[:pageSize], keys[pageSize-1]
	}
	return keys, ""
}
