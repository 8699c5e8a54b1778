package aws

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// operation is any method of an SDK client.
type operation[In, Out, Option any] = func(context.Context, In, ...Option) (Out, error)

// read makes a call that changes nothing.
func read[In, Out, Option any](ctx context.Context, a *account, call operation[In, Out, Option], in In) (out Out, err error) {
	err = a.pace.Retry(ctx, passing, func(ctx context.Context) (err error) {
		out, err = call(ctx, in)
		return err
	})
	return out, err
}

// change makes a call that is safe to repeat, and waits for what it names to become visible.
// The codes in done say that an earlier attempt got through, in which case out is nil.
func change[In, Out, Option any](ctx context.Context, a *account, call operation[In, Out, Option], in In, done ...string) (out Out, err error) {
	err = a.pace.Change(ctx, passingOrEarly, func(ctx context.Context) (err error) {
		if out, err = call(ctx, in); hasCode(err, done...) {
			return nil
		}
		return err
	})
	return out, err
}

// apply is change for a call whose reply does not matter.
func apply[In, Out, Option any](ctx context.Context, a *account, call operation[In, Out, Option], in In, done ...string) error {
	_, err := change(ctx, a, call, in, done...)
	return err
}

// createOnce makes a call that takes no client token. Before it tries again, it
// looks for what the last try may have made.
func (a *account) createOnce(ctx context.Context, create func(context.Context) (string, error), find listing) (id string, err error) {
	tried := false
	again := func(err error) bool {
		return passingOrEarly(err) || hasCode(err, "InvalidSubnet.Conflict", "InvalidGroup.Duplicate")
	}
	err = a.pace.Change(ctx, again, func(ctx context.Context) (err error) {
		if tried {
			found, err := find(ctx)
			if err != nil {
				return err
			}
			if len(found) > 0 {
				id = found[0].id
				return nil
			}
		}
		tried = true
		id, err = create(ctx)
		return err
	})
	return id, err
}

// remove makes a call for which absent is success. It wraps cloud.ErrBusy while the resource is in use.
func remove[In, Out, Option any](ctx context.Context, a *account, call operation[In, Out, Option], in In) error {
	_, err := read(ctx, a, call, in)
	switch {
	case isNotFound(err) || hasCode(err, "Gateway.NotAttached"):
		return nil
	case hasCode(err, "DependencyViolation", "VolumeInUse", "IncorrectState", "DeleteConflict", "ResourceInUse", "InvalidNetworkInterface.InUse"):
		return fmt.Errorf("%w: %w", cloud.ErrBusy, err)
	}
	return err
}

type paginator[Page, Option any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...Option) (Page, error)
}

// pages hands every page to visit. A paginator stays where it is when a page fails.
func pages[Page, Option any](ctx context.Context, a *account, p paginator[Page, Option], visit func(Page)) error {
	for p.HasMorePages() {
		err := a.pace.Retry(ctx, passing, func(ctx context.Context) error {
			page, err := p.NextPage(ctx)
			if err == nil {
				visit(page)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func passing(err error) bool {
	if isStockout(err) {
		return false
	}
	reply, answered := errors.AsType[*awshttp.ResponseError](err)
	return answered && reply.HTTPStatusCode() == http.StatusTooManyRequests ||
		retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err) == sdk.TrueTernary
}

// passingOrEarly also accepts the errors of a call that names something too new to be seen everywhere.
func passingOrEarly(err error) bool {
	return passing(err) || hasCode(err,
		"InvalidVpcID.NotFound", "InvalidSubnetID.NotFound", "InvalidGroup.NotFound", "InvalidInternetGatewayID.NotFound",
		"InvalidGatewayID.NotFound", "InvalidRouteTableID.NotFound", "InvalidInstanceID.NotFound", "NoSuchEntity",
		"SubnetNotFound", "InvalidSubnet", "InvalidSecurityGroup", "InvalidInstance", "LoadBalancerNotFound") ||
		hasCode(err, "InvalidParameterValue") && strings.Contains(strings.ToLower(err.Error()), "instance profile")
}

func isStockout(err error) bool { return hasCode(err, "InsufficientInstanceCapacity", "Unsupported") }

func isNotFound(err error) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && (strings.HasSuffix(refusal.ErrorCode(), "NotFound") || refusal.ErrorCode() == "NoSuchEntity")
}

func hasCode(err error, codes ...string) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, refusal.ErrorCode())
}
