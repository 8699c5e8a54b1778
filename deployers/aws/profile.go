package aws

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

const trustPolicy = `{"Version": "2012-10-17", "Statement": [
  {"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"}
]}`

// controllerPolicy is what the cloud controller and the disk driver may do: look
// at the region, and change what carries the cluster's tags.
//
//go:embed controller-policy.json
var controllerPolicy string

// iamPath holds the region, since IAM has none: a sweep of one must not take another's roles.
func (a *account) iamPath() string { return "/kubetest/" + a.region + "/" }

// createProfile makes the replicas' instance profile. Workers get none.
func (a *account) createProfile(ctx context.Context, partition string) error {
	name, path, mark := new(a.prefix()), new(a.iamPath()), cloud.MarkOf(a.ref)
	tags := asTags(mark, func(key, value *string) iamtypes.Tag { return iamtypes.Tag{Key: key, Value: value} })
	policy := strings.NewReplacer("@PARTITION@", partition, "@REGION@", a.region, "@ID@", a.ref.ID, "@CLUSTER_TAG@", a.clusterTag()).
		Replace(controllerPolicy)
	// A list of roles shows their descriptions, but not their tags.
	err := apply(ctx, a, a.iam.CreateRole, &iam.CreateRoleInput{
		RoleName: name, Path: path, Description: new(mark.Description()), Tags: tags, AssumeRolePolicyDocument: new(trustPolicy),
	}, "EntityAlreadyExists")
	if err == nil {
		err = apply(ctx, a, a.iam.PutRolePolicy, &iam.PutRolePolicyInput{RoleName: name, PolicyName: name, PolicyDocument: &policy})
	}
	if err == nil {
		err = apply(ctx, a, a.iam.CreateInstanceProfile,
			&iam.CreateInstanceProfileInput{InstanceProfileName: name, Path: path, Tags: tags}, "EntityAlreadyExists")
	}
	if err == nil { // a profile holds one role, so LimitExceeded means that it has it
		err = apply(ctx, a, a.iam.AddRoleToInstanceProfile,
			&iam.AddRoleToInstanceProfileInput{InstanceProfileName: name, RoleName: name}, "LimitExceeded")
	}
	if err != nil {
		return fmt.Errorf("create the instance profile: %w", err)
	}
	return nil
}
