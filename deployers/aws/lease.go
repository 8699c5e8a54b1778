package aws

import (
	"context"
	"errors"
	"fmt"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/boskos"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

const leaseState = "aws-lease"

// leasedKey is the access key that Boskos hands out with an account.
type leasedKey struct {
	ID     string `json:"id"`
	Secret string `json:"secret"`
}

// Acquire leases only when an option asks for it, since a Prow job may have credentials of its own.
func (d deployer) Acquire(ctx context.Context, ref deployers.Ref) (*deployers.Lease, error) {
	if !boskos.Asked(ref.Options) {
		return nil, nil
	}
	grant, err := d.Lease(ctx, ref)
	if err != nil {
		return nil, err
	}
	key := leasedKey{ID: grant.UserData["access-key-id"], Secret: grant.UserData["secret-access-key"]}
	if key.ID == "" || key.Secret == "" {
		err = errors.New("it has no access-key-id and secret-access-key in its user data; check --option project-type")
	} else {
		err = cloud.Save(ref, leaseState, key)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("lease the account %s: %w", grant.Resource, err), d.Release(ctx, grant.Lease))
	}
	return &grant.Lease, nil
}

// leasedCredentials never falls back on the user's own, which are for another account.
func leasedCredentials(ref deployers.Ref) (sdk.CredentialsProvider, error) {
	key, err := cloud.Load[leasedKey](ref, leaseState)
	if err != nil {
		return nil, fmt.Errorf("find the key of the leased account %s: %w", ref.Lease.Resource, err)
	}
	return credentials.NewStaticCredentialsProvider(key.ID, key.Secret, ""), nil
}
