package aws

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/servicequotas"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

const (
	defaultRegion = "us-east-1"
	identityState = "aws-identity"
)

// account is one cluster's connection to one region. It is a kubeadm.Cloud.
type account struct {
	ref    deployers.Ref
	region string
	// madeBy is where Up put the cluster, if this machine knows.
	madeBy  identity
	backoff cloud.Backoff
	log     *slog.Logger
	redact  func(string)

	ec2    *ec2.Client
	elb    *elb.Client
	elbv2  *elbv2.Client
	iam    *iam.Client
	sts    *sts.Client
	limits *servicequotas.Client
}

// identity comes from the environment, which may be another by the time of Down.
type identity struct {
	Account string `json:"account"`
	Region  string `json:"region"`
}

func connect(ctx context.Context, host deployers.Host, ref deployers.Ref) (*account, error) {
	a := &account{ref: ref, backoff: cloud.BackoffOf(ref.Options), log: host.Log, redact: host.Redact}
	if ref.StateDir != "" {
		var err error
		if a.madeBy, err = cloud.Load[identity](ref, identityState); err != nil && !errors.Is(err, fs.ErrNotExist) {
			host.Log.Warn(err.Error())
		}
	}
	region := cmp.Or(ref.Options["region"], a.madeBy.Region)
	if zones := ref.Options.List("zone"); region == "" && len(zones) > 0 {
		region = zones[0][:len(zones[0])-1]
	}
	settings, err := config.LoadDefaultConfig(ctx,
		config.WithRegion(region), config.WithDefaultRegion(defaultRegion), config.WithLogger(logging.Nop{}),
		// The SDK would repeat calls that are not idempotent, and wait out a stockout.
		config.WithRetryer(func() sdk.Retryer { return sdk.NopRetryer{} }),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.DialContext = cloud.Dial })))
	if err != nil {
		return nil, fmt.Errorf("read the AWS configuration: %w", err)
	}
	if endpoint := ref.Options["endpoint"]; endpoint != "" {
		settings.BaseEndpoint, settings.ConfigSources = &endpoint, nil
	}
	if ref.Lease != nil {
		if settings.Credentials, err = leasedCredentials(ref); err != nil {
			return nil, err
		}
	}
	settings.Credentials = sdk.NewCredentialsCache(redacting{settings.Credentials, host.Redact})
	a.region = settings.Region
	a.ec2, a.iam, a.sts = ec2.NewFromConfig(settings), iam.NewFromConfig(settings), sts.NewFromConfig(settings)
	a.elb, a.elbv2, a.limits = elb.NewFromConfig(settings), elbv2.NewFromConfig(settings), servicequotas.NewFromConfig(settings)
	return a, nil
}

// redacting keeps credentials out of the logs, from whichever link of the chain they come.
type redacting struct {
	chain  sdk.CredentialsProvider
	redact func(string)
}

func (r redacting) Retrieve(ctx context.Context) (sdk.Credentials, error) {
	credentials, err := r.chain.Retrieve(ctx)
	for _, secret := range []string{credentials.SecretAccessKey, credentials.SessionToken} {
		if secret != "" {
			r.redact(secret)
		}
	}
	return credentials, err
}

// caller returns the ARN of whoever has the credentials, which also names the account and its partition.
func (a *account) caller(ctx context.Context) (arn.ARN, error) {
	found, err := read(ctx, a, a.sts.GetCallerIdentity, &sts.GetCallerIdentityInput{})
	if err != nil {
		return arn.ARN{}, err
	}
	return arn.Parse(sdk.ToString(found.Arn))
}

// confirmIdentity keeps Down from finding nothing in the wrong account, and calling that success.
func (a *account) confirmIdentity(ctx context.Context) error {
	if a.madeBy.Account == "" {
		return nil
	}
	now, err := a.caller(ctx)
	if err == nil && now.AccountID != a.madeBy.Account {
		err = fmt.Errorf("the cluster is in the account %s, but these credentials are for %s; use those that made it",
			a.madeBy.Account, now.AccountID)
	}
	return err
}

func (a *account) prefix() string { return cloud.Prefix(a.ref) }
