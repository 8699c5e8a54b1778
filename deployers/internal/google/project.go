// Package google is what the gce and gke deployers share: credentials, calls to
// Compute Engine, the network, and finding and removing what a cluster left.
package google

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"cloud.google.com/go/auth"
	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/auth/httptransport"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/option"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/boskos"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

var errNoProject = errors.New("no project is set")

// Project is one cluster's connection to the project that it lives in.
type Project struct {
	ID      string
	Ref     deployers.Ref
	Pace    cloud.Pace
	Log     *slog.Logger
	Compute *compute.Service

	credentials *auth.Credentials
	redact      func(string)
	seen        sync.Map // the tokens that redact knows
}

// Connect finds the credentials, and makes no call yet.
func Connect(ctx context.Context, host deployers.Host, ref deployers.Ref) (*Project, error) {
	p := &Project{ID: boskos.Project(ref), Ref: ref, Pace: cloud.PaceOf(ref.Options), Log: host.Log, redact: host.Redact}
	if p.ID == "" {
		return nil, fmt.Errorf("%w; set --option project", errNoProject)
	}
	var err error
	if p.credentials, err = Credentials(ref.Options[OptionKeyFile]); err != nil {
		return nil, err
	}
	p.Compute, err = compute.NewService(ctx, p.ClientOptions("/compute/v1/")...)
	return p, err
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
	found, err := credentials.NewCredentialsFromFile(credentials.ServiceAccount, keyFile, options)
	if err != nil {
		return nil, fmt.Errorf("read the service account key %s: %w", keyFile, err)
	}
	return found, nil
}

// ClientOptions configures the client of the API that lives under path.
func (p *Project) ClientOptions(path string) []option.ClientOption {
	options := []option.ClientOption{option.WithHTTPClient(&http.Client{Transport: p.Authorize(http.DefaultTransport)})}
	if endpoint := p.Ref.Options["endpoint"]; endpoint != "" {
		options = append(options, option.WithEndpoint(strings.TrimRight(endpoint, "/")+path))
	}
	return options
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
