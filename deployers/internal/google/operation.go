package google

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"

	"github.com/google/uuid"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// operation is a change that Compute Engine has accepted.
type operation struct {
	SelfLink, TargetLink, OperationType, Status string
	HTTPErrorStatusCode                         int
	HTTPErrorMessage                            string
	Error                                       struct {
		Errors []struct{ Code, Message string }
	}
}

// Change makes a request to Compute Engine take effect once, however often it must
// be sent, and waits for its end. Its method defaults to POST.
func (p *Project) Change(ctx context.Context, request Request) error {
	query := url.Values{"requestId": {uuid.NewString()}}
	maps.Copy(query, request.Query)
	request.Method, request.Query = cmp.Or(request.Method, http.MethodPost), query
	started, err := Call[operation](ctx, p, request)
	if err != nil {
		return err
	}
	return p.await(ctx, started)
}

// Create adds a resource to a collection. It is called what in the progress and in the error.
func (p *Project) Create(ctx context.Context, what, collection string, resource any) error {
	p.Log.Debug("creating the " + what)
	if err := p.Change(ctx, Request{Path: collection, Body: resource}); err != nil {
		return fmt.Errorf("create the %s: %w", what, err)
	}
	return nil
}

// Delete succeeds when the resource is absent. It wraps cloud.ErrBusy while the resource is in use.
func (p *Project) Delete(ctx context.Context, path string) error {
	err := p.Change(ctx, Request{Method: http.MethodDelete, Path: path})
	switch {
	case IsNotFound(err):
		return nil
	case hasReason(err, "resourceInUseByAnotherResource", "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE", "RESOURCE_NOT_READY"):
		return fmt.Errorf("%w: %w", cloud.ErrBusy, err)
	}
	return err
}

func (p *Project) await(ctx context.Context, op operation) error {
	path := relative(op.SelfLink)
	err := p.Backoff.Poll(ctx, func() (_ bool, err error) {
		if op.Status != "DONE" {
			op, err = Get[operation](ctx, p, path)
		}
		return op.Status == "DONE", err
	})
	if err != nil || len(op.Error.Errors) == 0 && op.HTTPErrorStatusCode < 400 {
		return err
	}
	failure := &operationError{status: op.HTTPErrorStatusCode, text: op.HTTPErrorMessage}
	for _, detail := range op.Error.Errors {
		failure.codes = append(failure.codes, detail.Code)
		failure.text += fmt.Sprintf("; %s: %s", detail.Code, detail.Message)
	}
	return failure
}
