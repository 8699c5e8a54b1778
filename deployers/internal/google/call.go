package google

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"google.golang.org/api/googleapi"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/internal/linger"
)

// computeVersion is the revision of Compute Engine's API that our types follow.
const computeVersion = "2026-11-01"

// Request is a call of one of Google's REST APIs. We use no generated client, since
// that of Compute Engine alone is a tenth of the build.
type Request struct {
	// API is the first label of the service's host name. It defaults to compute.
	API    string
	Method string
	// Path starts with projects/.
	Path  string
	Query url.Values
	Body  any
}

// Get reads a resource of Compute Engine.
func Get[Reply any](ctx context.Context, p *Project, path string) (Reply, error) {
	return Call[Reply](ctx, p, Request{Path: path})
}

// Call makes a request that can safely be repeated.
func Call[Reply any](ctx context.Context, p *Project, request Request) (reply Reply, err error) {
	err = p.Backoff.Retry(ctx, Transient, func(ctx context.Context) (err error) {
		reply, err = CallOnce[Reply](ctx, p, request)
		return err
	})
	return reply, err
}

// CallOnce makes a request without repeating it. A change hears its reply even when ctx ends.
func CallOnce[Reply any](ctx context.Context, p *Project, request Request) (reply Reply, err error) {
	if request.Method != "" {
		var stop func()
		ctx, stop = linger.After(ctx, cloud.CancelGrace)
		defer stop()
	}
	req, err := p.newRequest(ctx, request)
	if err != nil {
		return reply, err
	}
	resp, err := (&http.Client{Transport: p.Authorize(http.DefaultTransport)}).Do(req)
	if err != nil {
		return reply, err
	}
	defer resp.Body.Close()
	if err = googleapi.CheckResponse(resp); err == nil {
		err = json.NewDecoder(resp.Body).Decode(&reply)
	}
	return reply, err
}

func (p *Project) newRequest(ctx context.Context, request Request) (*http.Request, error) {
	api, root, header := cmp.Or(request.API, "compute"), "/v1/", http.Header{"User-Agent": {"kubetest"}}
	if api == "compute" {
		root = "/compute/v1/"
		header.Set("X-Goog-Api-Version", computeVersion)
	}
	var body bytes.Buffer
	if request.Body != nil {
		header.Set("Content-Type", "application/json")
		if err := json.NewEncoder(&body).Encode(request.Body); err != nil {
			return nil, err
		}
	}
	host := strings.TrimRight(cmp.Or(p.Ref.Options["endpoint"], "https://"+api+".googleapis.com"), "/")
	at := url.URL{Path: root + request.Path, RawQuery: request.Query.Encode()}
	req, err := http.NewRequestWithContext(ctx, request.Method, host+at.String(), &body)
	if err == nil {
		req.Header = header
	}
	return req, err
}
