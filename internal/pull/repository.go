package pull

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/hashicorp/go-retryablehttp"
)

// These follow the downloads of Kubernetes' binaries.
const (
	attempts = 12
	// hopelessAttempts is for a server that takes no connection, or that sends the wrong bytes.
	hopelessAttempts  = 4
	firstBackOff      = 100 * time.Millisecond
	longestBackOff    = 5 * time.Second
	longestRetryAfter = 2 * time.Minute
	stall             = 15 * time.Second
)

// repository is the way to one repository, for one pull. It connects when it must.
type repository struct {
	Puller
	cache cache
	// origin is what the image's name says, and source where it is fetched.
	origin, source name.Repository
	connections    *http.Transport

	mu sync.Mutex
	// logins are those that have not been refused. client uses the first.
	logins []authn.Authenticator
	client *http.Client
}

func (p Puller) open(origin name.Repository) (r *repository, err error) {
	r = &repository{Puller: p, origin: origin, source: origin, connections: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: (&net.Dialer{Timeout: stall}).DialContext,
		TLSHandshakeTimeout: stall, ResponseHeaderTimeout: 2 * stall, DisableCompression: true,
	}}
	if p.Mirror != "" {
		if r.source, err = mirrored(p.Mirror, origin); err != nil {
			return nil, fmt.Errorf("the registry mirror %s: %w", p.Mirror, err)
		}
	}
	r.cache, err = openCache(p.CacheDir)
	return r, err
}

// mirrored puts the path of the mirror's URL, if it has one, in front of the image's.
func mirrored(mirror string, origin name.Repository) (name.Repository, error) {
	address, err := url.Parse(mirror)
	if err != nil {
		return origin, err
	}
	var options []name.Option
	if address.Scheme == "http" {
		options = append(options, name.Insecure)
	}
	registry, err := name.NewRegistry(address.Host, options...)
	prefix := strings.TrimPrefix(path.Clean("/"+address.Path)+"/", "/v2/")
	return registry.Repo(strings.Trim(prefix, "/"), origin.RepositoryStr()), err
}

func (r *repository) close() { r.connections.CloseIdleConnections() }

// refusal is an answer of the registry other than success.
type refusal struct {
	error
	response *http.Response
}

func (r refusal) Unwrap() error { return r.error }

// statusOf is 0 for an error that is no answer of a registry.
func statusOf(err error) int {
	if answer, ok := errors.AsType[*transport.Error](err); ok {
		return answer.StatusCode
	}
	return 0
}

func isDenied(err error) bool {
	return statusOf(err) == http.StatusUnauthorized || statusOf(err) == http.StatusForbidden
}

// isFinal says that another attempt would end alike.
func isFinal(err error) bool {
	if status := statusOf(err); status != 0 {
		return status < http.StatusInternalServerError && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout
	}
	return errors.As(err, new(*fs.PathError)) || errors.As(err, new(*tls.CertificateVerificationError))
}

// request returns a successful response. It tries each login until one is accepted.
func (r *repository) request(ctx context.Context, method, resource string, header http.Header) (*http.Response, error) {
	for {
		client, err := r.connect(ctx)
		var response *http.Response
		if err == nil {
			response, err = r.send(ctx, client, method, resource, header)
		}
		switch {
		case statusOf(err) == http.StatusNotFound:
			return nil, fmt.Errorf("not found: %w", err)
		case !isDenied(err):
			return response, err
		case !r.nextLogin(client):
			return nil, fmt.Errorf("pull access denied, repository does not exist or may require authorization: %w", err)
		}
	}
}

func (r *repository) send(ctx context.Context, client *http.Client, method, resource string, header http.Header) (*http.Response, error) {
	address := url.URL{Scheme: r.source.Scheme(), Host: r.source.RegistryStr(), Path: path.Join("/v2", r.source.RepositoryStr(), resource)}
	request, err := http.NewRequestWithContext(ctx, method, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header = header.Clone()
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if err := transport.CheckError(response, http.StatusOK, http.StatusPartialContent); err != nil {
		_ = response.Body.Close()
		return nil, refusal{err, response}
	}
	return response, nil
}

func (r *repository) connect(ctx context.Context) (*http.Client, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.client != nil {
		return r.client, nil
	}
	if r.logins == nil {
		r.logins = r.findLogins(ctx)
	}
	agent := transport.NewUserAgent(r.connections, "kubetest")
	authorized, err := transport.NewWithContext(ctx, r.source.Registry, r.logins[0], agent, []string{r.source.Scope(transport.PullScope)})
	if err != nil {
		return nil, err
	}
	r.client = &http.Client{Transport: authorized}
	return r.client, nil
}

// nextLogin gives up the login of a client that was refused, and reports whether there is another.
func (r *repository) nextLogin(refused *http.Client) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.client != refused {
		return true
	}
	if len(r.logins) == 1 {
		return false
	}
	r.logins, r.client = r.logins[1:], nil
	return true
}

func (r *repository) retry(ctx context.Context, limit int, attempt func() error) error {
	for failures := 1; ; failures++ {
		err := attempt()
		if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" || errors.Is(err, errDigest) {
			limit = min(limit, hopelessAttempts)
		}
		if err == nil || isFinal(err) || failures >= limit || ctx.Err() != nil {
			return err
		}
		r.log().Info(fmt.Sprintf("retrying %s: %v", fullName(r.origin), err))
		step := retryablehttp.DefaultBackoff(firstBackOff, longestBackOff, failures-1, nil)
		pause := step/2 + rand.N(step/2)
		if answer, ok := errors.AsType[refusal](err); ok {
			pause += min(retryablehttp.DefaultBackoff(0, 0, 0, answer.response), longestRetryAfter)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w, after: %w", context.Cause(ctx), err)
		case <-time.After(pause):
		}
	}
}
