// Package google is what the gce and gke deployers share: credentials, calls to
// Compute Engine, the network, and finding and removing what a cluster left.
package google

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/auth/httptransport"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"google.golang.org/api/compute/v1"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/boskos"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/internal/linger"
)

var errNoProject = errors.New("no project is set")

// Project is one cluster's connection to the project that it lives in.
type Project struct {
	ID     string
	Ref    deployers.Ref
	Pace   cloud.Pace
	Log    *slog.Logger
	Client *http.Client

	credentials *auth.Credentials
	redact      func(string)
	seen        sync.Map // the tokens that redact knows
}

// Connect finds the credentials, and makes no call yet.
func Connect(host deployers.Host, ref deployers.Ref) (*Project, error) {
	p := &Project{ID: boskos.Project(ref), Ref: ref, Pace: cloud.PaceOf(ref.Options), Log: host.Log, redact: host.Redact}
	if p.ID == "" {
		return nil, fmt.Errorf("%w; set --option project", errNoProject)
	}
	var err error
	if p.credentials, err = Credentials(ref.Options[OptionKeyFile]); err != nil {
		return nil, err
	}
	p.Client = &http.Client{Timeout: cloud.CallTime, Transport: p.Authorize(roundTripper(send))}
	return p, nil
}

// Compute returns the Compute Engine API. It is neither a field nor a method: once
// it can be reached from an interface value, the linker keeps all of its calls.
func Compute(p *Project) *compute.Service {
	service, _ := compute.New(p.Client) //nolint:staticcheck // unlike NewService it reads no environment, and fails only on nil
	service.BasePath = p.Endpoint("compute") + "/compute/v1/"
	return service
}

// send lets a change hear its reply even when it is cancelled.
func send(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodGet {
		return http.DefaultTransport.RoundTrip(req)
	}
	ctx, stop := linger.After(req.Context(), cloud.LastWord)
	defer stop()
	resp, err := http.DefaultTransport.RoundTrip(req.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, err
	}
	whole := *resp
	whole.Body = io.NopCloser(bytes.NewReader(body))
	return &whole, nil
}

// Credentials reads a service account's key file or, without one, follows Google's default chain.
func Credentials(keyFile string) (*auth.Credentials, error) {
	options := &credentials.DetectOptions{
		Scopes: []string{"https://www.googleapis.com/auth/cloud-platform", "https://www.googleapis.com/auth/userinfo.email"},
		Client: &http.Client{},
	}
	if keyFile == "" {
		return credentials.DetectDefault(options)
	}
	var found *auth.Credentials
	key, err := os.ReadFile(keyFile)
	if err == nil {
		key, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), key)
	}
	if err == nil {
		found, err = credentials.NewCredentialsFromJSON(credentials.ServiceAccount, key, options)
	}
	if err != nil {
		return nil, fmt.Errorf("read the service account key %s: %w", keyFile, err)
	}
	return found, nil
}

// Endpoint returns the URL of one of Google's APIs.
func (p *Project) Endpoint(api string) string {
	return strings.TrimRight(cmp.Or(p.Ref.Options["endpoint"], "https://"+api+".googleapis.com"), "/")
}

// Authorize adds a fresh access token to each request, and keeps it out of the logs.
func (p *Project) Authorize(next http.RoundTripper) http.RoundTripper {
	client := &http.Client{Transport: roundTripper(func(req *http.Request) (*http.Response, error) {
		token := strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")
		if _, known := p.seen.LoadOrStore(token, true); !known {
			p.redact(token)
		}
		// A user's credentials bill the API's use to the project that they name.
		if quota, _ := p.credentials.QuotaProjectID(req.Context()); quota != "" {
			req.Header.Set("X-Goog-User-Project", quota)
		}
		return next.RoundTrip(req)
	})}
	_ = httptransport.AddAuthorizationMiddleware(client, p.credentials) // it fails on nil arguments only
	return client.Transport
}

// networkProject holds the network and its firewalls. With a shared VPC it is another than ID.
func (p *Project) networkProject() string { return cmp.Or(p.Ref.Options[optionNetworkProject], p.ID) }

// Prefix starts the name of all that we create. It is also the network tag of every node.
func (p *Project) Prefix() string { return cloud.Prefix(p.Ref) }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
