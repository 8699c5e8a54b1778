// Package boskos leases projects from Boskos, the pool that Prow jobs share.
package boskos

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/linger"
)

const (
	// longestPause keeps our place in the queue, which lapses after 30 s of silence.
	longestPause = 3 * time.Second
	// defaultCancelGrace is how long a cancelled acquire still listens, so that a project
	// granted at that moment is given back rather than left to the reaper.
	defaultCancelGrace = 2 * time.Second
)

// Leaser is a deployers.Leaser. Embed it in a deployer that lists Options.
type Leaser struct {
	Host deployers.Host
	// DefaultType is leased when project-type is unset. If it is empty too, nothing is leased.
	DefaultType string

	cancelGrace time.Duration // zero is defaultCancelGrace
}

// Wanted reports whether Acquire would lease: no project is set, and either an
// option asks for Boskos or this is a Prow job.
func (l Leaser) Wanted(options deployers.Options) bool {
	if options[optionProject] != "" || cmp.Or(options[optionType], l.DefaultType) == "" {
		return false
	}
	return Asked(options) || l.Host.Getenv("PROW_JOB_ID") != ""
}

// Asked reports whether an option asks for Boskos.
func Asked(options deployers.Options) bool {
	return options[optionURL] != "" || options[optionType] != ""
}

// Grant is a lease, and what Boskos keeps about its resource, such as an account's key.
type Grant struct {
	deployers.Lease
	UserData map[string]string
}

// Acquire waits for a free project.
func (l Leaser) Acquire(ctx context.Context, ref deployers.Ref) (*deployers.Lease, error) {
	if !l.Wanted(ref.Options) {
		return nil, nil
	}
	grant, err := l.Lease(ctx, ref)
	if err != nil {
		return nil, err
	}
	return &grant.Lease, nil
}

// Lease waits for a free resource, whether or not one is Wanted.
func (l Leaser) Lease(ctx context.Context, ref deployers.Ref) (grant *Grant, err error) {
	options := ref.Options.WithDefaults(Options())
	kind, patience := cmp.Or(options[optionType], l.DefaultType), options.Duration(optionWait)
	lease := deployers.Lease{
		Server: strings.TrimRight(cmp.Or(options[optionURL], prowURL), "/"),
		// The ID tells this run from the same job's next one, which may hold the project after us.
		Owner:     cmp.Or(l.Host.Getenv("JOB_NAME"), "kubetest") + "-" + ref.ID,
		Heartbeat: options.Duration(optionHeartbeat),
	}
	query := url.Values{"type": {kind}, "state": {"free"}, "dest": {"busy"}, "owner": {lease.Owner}, "request_id": {rand.Text()}}

	listening, stop := l.withGrace(ctx)
	defer stop()
	announce := sync.OnceFunc(func() { l.Host.Log.Info(fmt.Sprintf("waiting up to %s for a free %s", patience, kind)) })
	deadline := time.Now().Add(patience)
	var answer reply
	pauses := wait.Backoff{Duration: longestPause / 32, Factor: 2, Steps: 5}
	err = pauses.DelayFunc().Until(ctx, true, true, func(context.Context) (_ bool, err error) {
		switch answer, err = post(listening, lease.Server, "acquire", query); {
		case err != nil:
			return false, fmt.Errorf("%w; check --option boskos-url, or set --option project", err)
		case answer.status == http.StatusOK:
			return true, nil
		case answer.status == http.StatusNotFound && strings.Contains(answer.body, "does not exist"):
			return false, errors.New("there is no such type in Boskos; check --option project-type")
		case answer.status != http.StatusNotFound && answer.status != http.StatusUnauthorized:
			return false, errors.New(answer.String())
		case !time.Now().Before(deadline):
			return false, fmt.Errorf("none came free in %s; raise --option boskos-wait, or set --option project", patience)
		}
		announce()
		return false, nil
	})
	if err != nil {
		return nil, fmt.Errorf("lease a %s: %w", kind, cmp.Or(context.Cause(ctx), err))
	}
	return l.accept(ctx, lease, answer)
}

func (l Leaser) withGrace(ctx context.Context) (context.Context, func()) {
	return linger.After(ctx, cmp.Or(l.cancelGrace, defaultCancelGrace))
}

func (l Leaser) accept(ctx context.Context, lease deployers.Lease, answer reply) (*Grant, error) {
	var resource struct {
		Name     string            `json:"name"`
		UserData map[string]string `json:"userdata"`
	}
	if err := json.Unmarshal([]byte(answer.body), &resource); err != nil || resource.Name == "" {
		return nil, fmt.Errorf("lease a project: the reply names none; check --option boskos-url (%s)", answer)
	}
	lease.Resource = resource.Name
	if ctx.Err() != nil {
		parting, stop := l.withGrace(ctx)
		defer stop()
		if err := l.Release(parting, lease); err != nil {
			l.Host.Log.Warn(err.Error())
		}
		return nil, fmt.Errorf("lease a project: %w", context.Cause(ctx))
	}
	l.Host.Log.Info("leased " + lease.Resource)
	return &Grant{lease, resource.UserData}, nil
}

// Renew sends one heartbeat.
func (Leaser) Renew(ctx context.Context, lease deployers.Lease) error {
	if _, err := tell(ctx, lease, "update", "state", "busy"); err != nil {
		return fmt.Errorf("renew the lease of %s: %w", lease.Resource, err)
	}
	return nil
}

// Release returns the project as dirty, so that the janitor cleans it before its next use.
func (Leaser) Release(ctx context.Context, lease deployers.Lease) error {
	answer, err := tell(ctx, lease, "release", "dest", "dirty")
	// A release whose reply was lost has still ended the lease, and its repeat is refused.
	if err != nil && (!answer.repeated || answer.status != http.StatusUnauthorized) {
		return fmt.Errorf("release %s: %w", lease.Resource, err)
	}
	return nil
}

func tell(ctx context.Context, lease deployers.Lease, verb, key, state string) (reply, error) {
	answer, err := post(ctx, lease.Server, verb, url.Values{"name": {lease.Resource}, "owner": {lease.Owner}, key: {state}})
	if err != nil {
		return answer, err
	}
	switch answer.status {
	case http.StatusOK:
		return answer, nil
	case http.StatusUnauthorized, http.StatusConflict:
		return answer, fmt.Errorf("%w: it expired, or went to another job (%s)", deployers.ErrLeaseLost, answer)
	default:
		return answer, fmt.Errorf("%s", answer)
	}
}

type reply struct {
	status int
	body   string
	// repeated says that an earlier attempt may have got through.
	repeated bool
}

func (r reply) String() string {
	return fmt.Sprintf("Boskos answered %d %s: %.200q", r.status, http.StatusText(r.status), r.body)
}

// post makes one call, and repeats it through a short outage.
func post(ctx context.Context, server, verb string, query url.Values) (reply, error) {
	client := retryablehttp.NewClient()
	client.Logger, client.ErrorHandler = nil, retryablehttp.PassthroughErrorHandler
	client.RetryWaitMin, client.RetryMax = 50*time.Millisecond, 7
	client.HTTPClient.Timeout = 30 * time.Second
	client.CheckRetry = func(ctx context.Context, resp *http.Response, err error) (bool, error) {
		// About a resource that it has lent, Boskos answers 404 when it cannot read its storage.
		if verb != "acquire" && err == nil && resp.StatusCode == http.StatusNotFound && ctx.Err() == nil {
			return true, nil
		}
		return retryablehttp.DefaultRetryPolicy(ctx, resp, err)
	}
	repeated := false
	client.RequestLogHook = func(_ retryablehttp.Logger, _ *http.Request, attempt int) { repeated = attempt > 0 }
	defer client.HTTPClient.CloseIdleConnections()

	req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, server+"/"+verb+"?"+query.Encode(), nil)
	if err != nil {
		return reply{}, err
	}
	resp, err := client.Do(req)
	if resp == nil {
		return reply{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	return reply{resp.StatusCode, strings.TrimSpace(string(body)), repeated}, err
}
