package fakecloud

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
)

// Fence keeps the SDKs on loopback, and remembers each attempt to get out.
type Fence struct {
	server   *httptest.Server
	mu       sync.Mutex
	attempts []string
}

// NewFence starts a server that is every proxy and metadata service, and refuses everything.
func NewFence() *Fence {
	f := &Fence{}
	f.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Host != f.server.Listener.Addr().String() {
			f.note(r.Host)
		}
		http.Error(w, "fenced off", http.StatusNotFound)
	}))
	return f
}

// Close stops the server.
func (f *Fence) Close() { f.server.Close() }

// Env returns environ with our credentials in place of any of the user's, and
// with each way out, a metadata probe included, leading to the fence.
func (f *Fence) Env(environ []string) []string {
	environ = slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return strings.HasSuffix(name, "_PROXY") ||
			slices.ContainsFunc([]string{"AWS_", "GOOGLE_", "GCE_", "CLOUDSDK_", "EXPERIMENTAL_GOOGLE_"}, func(p string) bool {
				return strings.HasPrefix(name, p)
			})
	})
	return append(environ,
		"HTTP_PROXY="+f.server.URL, "HTTPS_PROXY="+f.server.URL,
		"GCE_METADATA_HOST="+f.server.Listener.Addr().String(),
		"GOOGLE_APPLICATION_CREDENTIALS="+os.DevNull+"/none.json", // so that the chain ends before the user's gcloud file
		"AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull,
		"AWS_ACCESS_KEY_ID="+AccessKey, "AWS_SECRET_ACCESS_KEY="+SecretKey)
}

// Dial refuses all but a loopback address, and looks no name up.
func (f *Fence) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	if to, err := netip.ParseAddrPort(address); err != nil || !to.Addr().IsLoopback() {
		f.note(address)
		return nil, fmt.Errorf("%s is fenced off", address)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

// Attempts lists the hosts that something tried to reach.
func (f *Fence) Attempts() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.attempts)
}

func (f *Fence) note(host string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.attempts = append(f.attempts, host)
}
