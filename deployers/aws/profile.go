package aws

import (
	"context"
	_ "embed"
	"fmt"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

const trustPolicy = `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"}]}`

// controllerPolicy is what the cloud controller and the disk driver may do.
//
//go:embed controller-policy.json
var controllerPolicy string

// iamPath holds the region, since IAM has none: a sweep of one must not take another's roles.
func (a *account) iamPath() *string { return new("/kubetest/" + a.region + "/") }

// createProfile makes the replicas' instance profile. Workers get none.
func (a *account) createProfile(ctx context.Context) error {
	name, mark := new(a.prefix()), cloud.MarkOf(a.ref)
	tags := asTags(mark, func(k, v *string) types.Tag { return types.Tag{Key: k, Value: v} })
	// A list of roles shows their descriptions, but not their tags.
	err := apply(ctx, a, a.iam.CreateRole, &iam.CreateRoleInput{
		RoleName: name, Path: a.iamPath(), Description: new(mark.Description()), Tags: tags, AssumeRolePolicyDocument: new(trustPolicy),
	}, "EntityAlreadyExists")
	if err == nil {
		err = apply(ctx, a, a.iam.PutRolePolicy, &iam.PutRolePolicyInput{RoleName: name, PolicyName: name, PolicyDocument: new(controllerPolicy)})
	}
	if err == nil {
		err = apply(ctx, a, a.iam.CreateInstanceProfile, &iam.CreateInstanceProfileInput{InstanceProfileName: name, Path: a.iamPath(), Tags: tags}, "EntityAlreadyExists")
	}
	if err == nil { // a profile holds one role, so LimitExceeded means that it has it
		err = apply(ctx, a, a.iam.AddRoleToInstanceProfile, &iam.AddRoleToInstanceProfileInput{InstanceProfileName: name, RoleName: name}, "LimitExceeded")
	}
	if err != nil {
		return fmt.Errorf("create the instance profile: %w", err)
	}
	return nil
}

func (a *account) profiles(ctx context.Context) (items []item, err error) {
	err = pages(ctx, a, iam.NewListInstanceProfilesPaginator(a.iam, &iam.ListInstanceProfilesInput{PathPrefix: a.iamPath()}), func(page *iam.ListInstanceProfilesOutput) {
		for _, r := range page.InstanceProfiles {
			items = append(items, describe("instance-profile", r.InstanceProfileName, nil, nil, stageParts, func(ctx context.Context) error {
				for _, role := range r.Roles {
					if err := remove(ctx, a, a.iam.RemoveRoleFromInstanceProfile, &iam.RemoveRoleFromInstanceProfileInput{InstanceProfileName: r.InstanceProfileName, RoleName: role.RoleName}); err != nil {
						return err
					}
				}
				return remove(ctx, a, a.iam.DeleteInstanceProfile, &iam.DeleteInstanceProfileInput{InstanceProfileName: r.InstanceProfileName})
			}))
		}
	})
	return items, err
}

func (a *account) roles(ctx context.Context) (items []item, err error) {
	err = pages(ctx, a, iam.NewListRolesPaginator(a.iam, &iam.ListRolesInput{PathPrefix: a.iamPath()}), func(page *iam.ListRolesOutput) {
		for _, r := range page.Roles {
			items = append(items, describe("role", r.RoleName, nil, cloud.ParseDescription(sdk.ToString(r.Description)), stageLast, func(ctx context.Context) error {
				if err := remove(ctx, a, a.iam.DeleteRolePolicy, &iam.DeleteRolePolicyInput{RoleName: r.RoleName, PolicyName: r.RoleName}); err != nil {
					return err
				}
				return remove(ctx, a, a.iam.DeleteRole, &iam.DeleteRoleInput{RoleName: r.RoleName})
			}))
		}
	})
	return items, err
}
