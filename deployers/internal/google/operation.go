package google

import (
	"context"
	"fmt"
	"net/http"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// Change makes a call of Compute Engine take effect once, however often it must be sent, and waits for its end.
func Change[C Call[C, *compute.Operation]](ctx context.Context, p *Project, call C) error {
	started, err := Start(ctx, p, call, googleapi.QueryParameter("requestId", uuid.NewString()))
	if err != nil {
		return err
	}
	return p.await(ctx, started)
}

// Create is Change for a new resource, which is called what in the progress and in the error.
func Create[C Call[C, *compute.Operation]](ctx context.Context, p *Project, what string, call C) error {
	p.Log.Debug("creating the " + what)
	if err := Change(ctx, p, call); err != nil {
		return fmt.Errorf("create the %s: %w", what, err)
	}
	return nil
}

// Delete is Change for which absent is success. It wraps cloud.ErrBusy while the resource is in use.
func Delete[C Call[C, *compute.Operation]](ctx context.Context, p *Project, call C) error {
	err := Change(ctx, p, call)
	switch {
	case IsNotFound(err):
		return nil
	case hasReason(err, "resourceInUseByAnotherResource", "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE", "RESOURCE_NOT_READY"):
		return fmt.Errorf("%w: %w", cloud.ErrBusy, err)
	}
	return err
}

func (p *Project) await(ctx context.Context, op *compute.Operation) error {
	at := parseLink(op.SelfLink)
	err := p.Backoff.Poll(ctx, func() (_ bool, err error) {
		switch {
		case op.Status == "DONE":
		case at.level == zonal:
			op, err = Get(ctx, p, p.Compute.ZoneOperations.Get(at.project, at.scope, at.name))
		case at.level == regional:
			op, err = Get(ctx, p, p.Compute.RegionOperations.Get(at.project, at.scope, at.name))
		default:
			op, err = Get(ctx, p, p.Compute.GlobalOperations.Get(at.project, at.name))
		}
		return err == nil && op.Status == "DONE", err
	})
	if err != nil {
		return err
	}
	failure := &operationError{status: int(op.HttpErrorStatusCode), text: op.HttpErrorMessage}
	if op.Error != nil {
		for _, detail := range op.Error.Errors {
			failure.codes = append(failure.codes, detail.Code)
			failure.text += fmt.Sprintf("; %s: %s", detail.Code, detail.Message)
		}
	}
	if len(failure.codes) == 0 && failure.status < http.StatusBadRequest {
		return nil
	}
	return failure
}
