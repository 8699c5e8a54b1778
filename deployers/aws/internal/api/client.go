// Package api is a client for the few calls that the aws deployer makes. The SDK
// still finds the credentials, signs, and classifies errors; only its generated
// clients are left out, since EC2's alone takes over a minute to compile.
package api

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Client calls the services of one region. It never repeats a call.
type Client struct{ Config aws.Config }

// service is one of AWS's APIs.
type service struct {
	id      string // as in the variable AWS_ENDPOINT_URL_ID
	name    string // as in its host name and its signatures
	version string
}

// Error is a refusal by AWS. Its methods are those that the SDK's retry package looks for.
type Error struct {
	Action, Code, Message string
	Status                int
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s: %s: %s (status %d)", e.Action, e.Code, e.Message, e.Status)
}

// ErrorCode returns Code.
func (e *Error) ErrorCode() string { return e.Code }

// HTTPStatusCode returns Status.
func (e *Error) HTTPStatusCode() int { return e.Status }

// partition is a group of regions with a domain, and an IAM, of its own.
type partition struct{ name, domain, iamHost, iamRegion string }

func partitionOf(region string) partition {
	switch {
	case strings.HasPrefix(region, "cn-"):
		return partition{"aws-cn", "amazonaws.com.cn", "iam.cn-north-1", "cn-north-1"}
	case strings.HasPrefix(region, "us-gov-"):
		return partition{"aws-us-gov", "amazonaws.com", "iam.us-gov", "us-gov-west-1"}
	}
	return partition{"aws", "amazonaws.com", "iam", "us-east-1"}
}

// Partition returns the second field of the region's ARNs.
func (c Client) Partition() string { return partitionOf(c.Config.Region).name }

// endpoint returns the URL of a service, and the region that its calls are signed for.
func (c Client) endpoint(ctx context.Context, s service) (url, region string) {
	region, partition := c.Config.Region, partitionOf(c.Config.Region)
	host := s.name + "." + region
	if s.name == "iam" {
		host, region = partition.iamHost, partition.iamRegion
	}
	url = "https://" + host + "." + partition.domain
	if c.Config.BaseEndpoint != nil {
		url = *c.Config.BaseEndpoint
	}
	for _, source := range c.Config.ConfigSources {
		if settings, ok := source.(serviceEndpoints); ok {
			if own, found, _ := settings.GetServiceBaseEndpoint(ctx, s.id); found {
				url = own
				break
			}
		}
	}
	return strings.TrimRight(url, "/") + "/", region
}

// serviceEndpoints is what the SDK read from the environment, or from a profile.
type serviceEndpoints interface {
	GetServiceBaseEndpoint(ctx context.Context, id string) (string, bool, error)
}

// post signs and sends one request.
func (c Client) post(ctx context.Context, s service, header http.Header, body string) (status int, reply []byte, err error) {
	credentials, err := c.Config.Credentials.Retrieve(ctx)
	if err != nil {
		return 0, nil, fmt.Errorf("get credentials: %w", err)
	}
	url, region := c.endpoint(ctx, s)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	req.Header = header
	if err := v4.NewSigner().SignHTTP(ctx, credentials, req, digest(body), s.name, region, time.Now()); err != nil {
		return 0, nil, err
	}
	resp, err := c.Config.HTTPClient.Do(req)
	if err == nil {
		defer resp.Body.Close()
		reply, err = io.ReadAll(resp.Body)
	}
	if err != nil {
		return 0, nil, &smithyhttp.RequestSendError{Err: err}
	}
	return resp.StatusCode, reply, nil
}

func digest(body string) string {
	sum := sha256.Sum256([]byte(body))
	return hex.EncodeToString(sum[:])
}
