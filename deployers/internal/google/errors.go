package google

import (
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"cloud.google.com/go/auth"
	"google.golang.org/api/googleapi"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// operationError is an operation that is DONE, and failed.
type operationError struct {
	status int
	codes  []string
	text   string
}

func (e *operationError) Error() string { return strings.TrimPrefix(e.text, "; ") }

func (e *operationError) Is(target error) bool {
	return target == cloud.ErrStockout && slices.ContainsFunc(e.codes, func(code string) bool {
		return strings.HasPrefix(code, "ZONE_RESOURCE_POOL_EXHAUSTED")
	})
}

// Transient reports whether a call that failed with err may succeed when it is repeated.
func Transient(err error) bool {
	if refusal, ok := errors.AsType[*googleapi.Error](err); ok {
		return refusal.Code == http.StatusTooManyRequests || refusal.Code >= 500 && refusal.Code != http.StatusNotImplemented ||
			hasReason(err, "rateLimitExceeded", "userRateLimitExceeded", "resourceNotReady")
	}
	if refusal, ok := errors.AsType[*auth.Error](err); ok {
		return refusal.Temporary()
	}
	_, broken := errors.AsType[*net.OpError](err)
	return broken || errors.Is(err, errIncomplete) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		isTimeout(err) || strings.Contains(err.Error(), "http2: ")
}

func isTimeout(err error) bool {
	network, ok := errors.AsType[net.Error](err)
	return ok && network.Timeout()
}

// IsNotFound reports whether a call or its operation found no such resource.
func IsNotFound(err error) bool { return HasStatus(err, http.StatusNotFound) }

// HasStatus reports whether a call or its operation failed with an HTTP status.
func HasStatus(err error, status int) bool {
	if failure, ok := errors.AsType[*operationError](err); ok {
		return failure.status == status
	}
	refusal, ok := errors.AsType[*googleapi.Error](err)
	return ok && refusal.Code == status
}

func hasReason(err error, reasons ...string) bool {
	var found []string
	if failure, ok := errors.AsType[*operationError](err); ok {
		found = failure.codes
	} else if refusal, ok := errors.AsType[*googleapi.Error](err); ok {
		for _, item := range refusal.Errors {
			found = append(found, item.Reason)
		}
	}
	return slices.ContainsFunc(found, func(reason string) bool { return slices.Contains(reasons, reason) })
}
