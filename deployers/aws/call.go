package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"

	"github.com/kubetest/kubetest/deployers/aws/internal/api"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// read makes a call that changes nothing.
func read[Out any](ctx context.Context, a *account, request api.Request[Out]) (out Out, err error) {
	err = a.backoff.Retry(ctx, transient, func(ctx context.Context) (err error) {
		out, err = api.Do(ctx, a.client, request)
		return err
	})
	return out, err
}

// change makes a call that is safe to repeat, and waits for what it names to become visible.
// The codes in done say that an earlier attempt got through, in which case out is zero.
func change[Out any](ctx context.Context, a *account, request api.Request[Out], done ...string) (out Out, err error) {
	err = a.backoff.Change(ctx, transientOrEarly, func(ctx context.Context) (err error) {
		if out, err = api.Do(ctx, a.client, request); hasCode(err, done...) {
			return nil
		}
		return err
	})
	return out, err
}

// apply is change for a call whose reply does not matter.
func apply[Out any](ctx context.Context, a *account, request api.Request[Out], done ...string) error {
	_, err := change(ctx, a, request, done...)
	return err
}

// createOnce makes a call that takes no client token. Before it tries again, it
// looks for what the last try may have made.
func (a *account) createOnce(ctx context.Context, request api.Request[api.Created], find listing) (id string, err error) {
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
		made, err := api.Do(ctx, a.client, request)
		id = cmp.Or(made.VPC, made.Subnet, made.Gateway, made.Group)
		return err
	})
	return id, err
}

// remove makes a call for which absent is success. It wraps cloud.ErrBusy while the resource is in use.
func remove[Out any](ctx context.Context, a *account, request api.Request[Out]) error {
	_, err := read(ctx, a, request)
	switch {
	case isNotFound(err) || hasCode(err, "Gateway.NotAttached"):
		return nil
	case hasCode(err, "DependencyViolation", "VolumeInUse", "IncorrectState", "DeleteConflict", "ResourceInUse", "InvalidNetworkInterface.InUse"):
		return fmt.Errorf("%w: %w", cloud.ErrBusy, err)
	}
	return err
}

// list returns every page of a listing.
func list[T any](ctx context.Context, a *account, request api.Request[api.Page[T]]) (all []T, err error) {
	for token, more := "", true; more && err == nil; more = token != "" {
		err = a.backoff.Retry(ctx, transient, func(ctx context.Context) error {
			items, next, err := api.List(ctx, a.client, request, token)
			if err == nil {
				all, token = append(all, items...), next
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
	reply, answered := errors.AsType[*api.Error](err)
	return answered && reply.Status == http.StatusTooManyRequests ||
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
	refusal, ok := errors.AsType[*api.Error](err)
	return ok && (strings.HasSuffix(refusal.Code, "NotFound") || refusal.Code == "NoSuchEntity")
}

func hasCode(err error, codes ...string) bool {
	refusal, ok := errors.AsType[*api.Error](err)
	return ok && slices.Contains(codes, refusal.Code)
}
