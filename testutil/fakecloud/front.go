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
	"time"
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
	// Admitted returns the ranges that the firewalls admit, by port or range of ports.
	Admitted() map[string][]string
	Machines() []Machine
	// Backdate moves the expiry on each resource of the named cluster into the past.
	Backdate(cluster string)
	// Limit sets a quota: one of Google's metrics, or AWS's VPCs or vCPUs.
	Limit(quota string, value int)
	// Deny makes the cloud say, when it is asked, that the caller lacks a permission.
	Deny(permission string)
}

// Machine is an instance, as its cloud's console would show it.
type Machine struct {
	Name, Address string
	// Metadata is what somebody who may look at the instance can read of its startup script.
	Metadata string
	// Privileged says that it has cloud credentials.
	Privileged bool
	// Ends is when it is deleted without anybody's help, if ever.
	Ends     time.Time
	DiskGB   int
	DiskType string
}

// front is the HTTP side of a fake. Its lock guards the whole fake.
type front struct {
	URL string

	mu        sync.Mutex
	intercept func(string) Fault
	counts    map[string]int
	calls     []string
	exhausted []string
	limits    map[string]int
	denied    []string
	addresses int
}

func (f *front) listen(t testing.TB, handler http.HandlerFunc) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	f.URL, f.limits = server.URL, map[string]int{}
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

func (f *front) Limit(quota string, value int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.limits[quota] = value
}

func (f *front) limit(quota string, usual int) int {
	if value, set := f.limits[quota]; set {
		return value
	}
	return usual
}

func (f *front) Deny(permission string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.denied = append(f.denied, permission)
}

// newAddress returns a machine's public address, which nothing dials.
func (f *front) newAddress() string {
	f.addresses++
	return fmt.Sprintf("198.51.100.%d", f.addresses%256)
}

// sorted returns what Admitted should.
func sorted(admitted map[string][]string) map[string][]string {
	for ports, ranges := range admitted {
		admitted[ports] = slices.Compact(slices.Sorted(slices.Values(ranges)))
	}
	return admitted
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
