package google

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// Call is the Do method of any call of the SDK, which neither retries nor waits by itself.
// Taking the method, and not the call, keeps the SDK's services out of our types; see Compute.
type Call[Result any] = func(...googleapi.CallOption) (Result, error)

// Mutation is a call that starts a Compute Engine operation.
type Mutation = Call[*compute.Operation]

// Read makes a call that can safely be repeated. The call must have ctx as its context.
func Read[R any](ctx context.Context, p *Project, call Call[R], options ...googleapi.CallOption) (result R, err error) {
	err = p.Pace.Retry(ctx, Passing, func(context.Context) (err error) {
		result, err = call(options...)
		return err
	})
	return result, err
}

// Change makes a mutation take effect once, however often it must be sent, and waits for its end.
func Change(ctx context.Context, p *Project, call Mutation) error {
	operation, err := Read(ctx, p, call, googleapi.QueryParameter("requestId", uuid.NewString()))
	if err != nil {
		return err
	}
	return p.await(ctx, operation)
}

// Create is Change with what is created named in the progress and in the error.
func Create(ctx context.Context, p *Project, what string, call Mutation) error {
	p.Log.Debug("creating the " + what)
	if err := Change(ctx, p, call); err != nil {
		return fmt.Errorf("create the %s: %w", what, err)
	}
	return nil
}

// Delete is Change for which absent is success. It wraps cloud.ErrBusy while the resource is in use.
func Delete(ctx context.Context, p *Project, call Mutation) error {
	err := Change(ctx, p, call)
	switch {
	case IsNotFound(err):
		return nil
	case hasReason(err, "resourceInUseByAnotherResource", "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE", "RESOURCE_NOT_READY"):
		return fmt.Errorf("%w: %w", cloud.ErrBusy, err)
	}
	return err
}

func (p *Project) await(ctx context.Context, operation *compute.Operation) error {
	_, project, _ := strings.Cut(operation.SelfLink, "projects/")
	project, _, _ = strings.Cut(project, "/")
	name, zone, region := operation.Name, operation.Zone, operation.Region
	err := p.Pace.Poll(ctx, func() (_ bool, err error) {
		switch {
		case operation.Status == "DONE":
		case zone != "":
			operation, err = Read(ctx, p, Compute(p).ZoneOperations.Get(project, path.Base(zone), name).Context(ctx).Do)
		case region != "":
			operation, err = Read(ctx, p, Compute(p).RegionOperations.Get(project, path.Base(region), name).Context(ctx).Do)
		default:
			operation, err = Read(ctx, p, Compute(p).GlobalOperations.Get(project, name).Context(ctx).Do)
		}
		return err == nil && operation.Status == "DONE", err
	})
	if err != nil || operation.Error == nil && operation.HttpErrorStatusCode < 400 {
		return err
	}
	failure := &operationError{status: int(operation.HttpErrorStatusCode), text: operation.HttpErrorMessage}
	if operation.Error != nil {
		for _, detail := range operation.Error.Errors {
			failure.codes = append(failure.codes, detail.Code)
			failure.text += fmt.Sprintf("; %s: %s", detail.Code, detail.Message)
		}
	}
	return failure
}
