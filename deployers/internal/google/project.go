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
	"google.golang.org/api/compute/v1"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/boskos"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/internal/googleauth"
)

var errNoProject = errors.New("no project is set")

// Project is one cluster's connection to the project that it lives in.
type Project struct {
	ID      string
	Ref     deployers.Ref
	Backoff cloud.Backoff
	Log     *slog.Logger
	Compute *compute.Service

	credentials *auth.Credentials
	redact      func(string)
	seen        sync.Map // the tokens that redact knows
}

// Connect finds the credentials, and makes no call yet.
func Connect(ctx context.Context, host deployers.Host, ref deployers.Ref) (*Project, error) {
	p := &Project{ID: boskos.Project(ref), Ref: ref, Backoff: cloud.BackoffOf(ref.Options), Log: host.Log, redact: host.Redact}
	if p.ID == "" {
		return nil, fmt.Errorf("%w; set --option project", errNoProject)
	}
	var err error
	if p.credentials, err = googleauth.Find(ref.Options[OptionKeyFile]); err != nil {
		return nil, err
	}
	if p.Compute, err = compute.NewService(ctx, p.ClientOptions("/compute/v1/")...); err != nil {
		return nil, err
	}
	return p, nil
}

// Authorize adds a fresh access token to each request, and keeps it out of the logs.
func (p *Project) Authorize(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		token, err := googleauth.Authorize(req, p.credentials)
		if err != nil {
			return nil, err
		}
		if _, known := p.seen.LoadOrStore(token, true); !known {
			p.redact(token)
		}
		return next.RoundTrip(req)
	})
}

// Path returns the path of something in the project.
func (p *Project) Path(parts ...string) string {
	return strings.Join(append([]string{"projects", p.ID}, parts...), "/")
}

// networkProject holds the network and its firewalls. With a shared VPC it is another than ID.
func (p *Project) networkProject() string { return cmp.Or(p.Ref.Options[optionNetworkProject], p.ID) }

// Prefix starts the name of all that we create. It is also the network tag of every node.
func (p *Project) Prefix() string { return cloud.Prefix(p.Ref) }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
