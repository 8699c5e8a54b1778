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
	err = a.backoff.Retry(ctx, transient, func(ctx context.Context) (err error) {
		out, err = call(ctx, in)
		return err
	})
	return out, err
}

// change makes a call that is safe to repeat, and waits for what it names to become visible.
func change[In, Out, Option any](ctx context.Context, a *account, call operation[In, Out, Option], in In) (out Out, err error) {
	err = a.backoff.Change(ctx, transientOrEarly, func(ctx context.Context) (err error) {
		out, err = call(ctx, in)
		return err
	})
	return out, err
}

// apply is change for a call whose reply does not matter. The codes in done say that an earlier attempt got through.
func apply[In, Out, Option any](ctx context.Context, a *account, call operation[In, Out, Option], in In, done ...string) error {
	return a.backoff.Change(ctx, transientOrEarly, func(ctx context.Context) error {
		if _, err := call(ctx, in); !hasCode(err, done...) {
			return err
		}
		return nil
	})
}

// createOnce makes a call that takes no client token. Before it tries again, it
// looks for what the last try may have made.
func createOnce[In, Out, Option any](
	ctx context.Context, a *account, call operation[In, Out, Option], in In, idOf func(Out) *string, find listing,
) (id string, err error) {
	tried := false
	again := func(err error) bool {
		return transientOrEarly(err) || hasCode(err, "InvalidSubnet.Conflict", "InvalidGroup.Duplicate")
	}
	err = a.backoff.Change(ctx, again, func(ctx context.Context) error {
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
		made, err := call(ctx, in)
		if err == nil {
			id = sdk.ToString(idOf(made))
		}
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
	case hasCode(err, "DependencyViolation", "VolumeInUse", "IncorrectState", "DeleteConflict", "ResourceInUse",
		"InvalidNetworkInterface.InUse"):
		return fmt.Errorf("%w: %w", cloud.ErrBusy, err)
	}
	return err
}

// removal is remove, to be made later.
func removal[In, Out, Option any](a *account, call operation[In, Out, Option], in In) func(context.Context) error {
	return func(ctx context.Context) error { return remove(ctx, a, call, in) }
}

type paginator[Page, Option any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...Option) (Page, error)
}

// list returns the items of every page. A paginator stays where it is when a page fails.
func list[Page, Option, T any](ctx context.Context, a *account, pages paginator[Page, Option], items func(Page) []T) (all []T, err error) {
	for err == nil && pages.HasMorePages() {
		err = a.backoff.Retry(ctx, transient, func(ctx context.Context) error {
			page, err := pages.NextPage(ctx)
			if err == nil {
				all = append(all, items(page)...)
			}
			return err
		})
	}
	return all, err
}

func transient(err error) bool {
	if isStockout(err) {
		return false
	}
	reply, answered := errors.AsType[*awshttp.ResponseError](err)
	return answered && reply.HTTPStatusCode() == http.StatusTooManyRequests ||
		retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err) == sdk.TrueTernary
}

// transientOrEarly also accepts the errors of a call that names something too new to be seen everywhere.
func transientOrEarly(err error) bool {
	return transient(err) || hasCode(err,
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
