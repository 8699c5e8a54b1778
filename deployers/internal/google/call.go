package google

import (
	"context"
	"net/http"
	"strings"

	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"
)

// Call is a call of Google's SDK, which neither retries nor waits by itself.
type Call[Self, Reply any] interface {
	Context(context.Context) Self
	Do(...googleapi.CallOption) (Reply, error)
}

// Get makes a call that changes nothing.
func Get[C Call[C, Reply], Reply any](ctx context.Context, p *Project, call C) (reply Reply, err error) {
	err = p.Backoff.Retry(ctx, Transient, func(ctx context.Context) (err error) {
		reply, err = call.Context(ctx).Do()
		return err
	})
	return reply, err
}

// Start makes a call that changes something and can safely be repeated. It hears its reply even when ctx ends.
func Start[C Call[C, Reply], Reply any](ctx context.Context, p *Project, call C, options ...googleapi.CallOption) (reply Reply, err error) {
	err = p.Backoff.Change(ctx, Transient, func(ctx context.Context) (err error) {
		reply, err = call.Context(ctx).Do(options...)
		return err
	})
	return reply, err
}

// ClientOptions connects one of the SDK's services, which lies under path at the option endpoint.
func (p *Project) ClientOptions(path string) []option.ClientOption {
	options := []option.ClientOption{option.WithHTTPClient(&http.Client{Transport: p.Authorize(http.DefaultTransport)})}
	if endpoint := p.Ref.Options["endpoint"]; endpoint != "" {
		options = append(options, option.WithEndpoint(strings.TrimRight(endpoint, "/")+path))
	}
	return options
}

// link is what the URL of a resource of Compute Engine says.
type link struct {
	project string
	level   string // global, regions or zones
	scope   string // global, or the name of a region or a zone
	name    string
}

const (
	global   = "global"
	regional = "regions"
	zonal    = "zones"
)

// parseLink returns the zero link for a URL of another form.
func parseLink(url string) link {
	switch parts := strings.Split(relative(url), "/"); len(parts) {
	case 5:
		return link{project: parts[1], level: parts[2], scope: parts[2], name: parts[4]}
	case 6:
		return link{project: parts[1], level: parts[2], scope: parts[3], name: parts[5]}
	}
	return link{}
}

// relative cuts a URL down to the part that starts with projects/.
func relative(url string) string { return url[max(0, strings.Index(url, "projects/")):] }
