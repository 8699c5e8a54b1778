package aws

import (
	"context"
	_ "embed"
	"encoding/json"
	"path"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	iamtypes "github.com/aws/aws-sdk-go-v2/service/iam/types"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
)

// userPolicy is what kubetest's own credentials must allow.
//
//go:embed user-policy.json
var userPolicy []byte

// checkPermissions fails on what is surely missing. It tries what can be tried without
// creating anything, and asks IAM's simulator about the rest.
func (a *account) checkPermissions(ctx context.Context, caller arn.ARN) []deployers.Check {
	const name = "permissions"
	// Up must not make what Down could not find.
	if _, err := a.everything(ctx); err != nil {
		return []deployers.Check{cloud.Finding(name, "", err, "grant the permissions in docs/clouds.md")}
	}
	var missing []string
	trial := a.newVPC()
	trial.DryRun = new(true)
	made, err := a.ec2.CreateVpc(ctx, trial)
	if hasCode(err, "UnauthorizedOperation") {
		missing = append(missing, "ec2:CreateVpc or ec2:CreateTags")
	} else if err == nil { // an emulator at --option endpoint may know no dry run
		if err := remove(ctx, a, a.ec2.DeleteVpc, &ec2.DeleteVpcInput{VpcId: idOfVPC(made)}); err != nil {
			return []deployers.Check{cloud.Finding(name, "", err, "delete "+sdk.ToString(idOfVPC(made))+", which a dry run created")}
		}
	}
	denied, doubtful, err := a.simulate(ctx, caller)
	checks := []deployers.Check{cloud.CheckPermissions(name, append(missing, denied...))}
	switch {
	case checks[0].Failed:
	case err != nil:
		checks[0] = cloud.Unchecked(name, err, "grant iam:SimulatePrincipalPolicy and iam:GetRole to have them checked")
	case len(doubtful) > 0:
		checks[0].Detail = "these are allowed on some resources at most: " + strings.Join(doubtful, ", ")
		checks[0].Remedy = "see that they cover the cluster's, which have the tag " + cloud.KeyID
	}
	return checks
}

// simulate returns the actions that are denied on resources whose names are known in
// advance, and those that are not allowed on all resources, whose IDs are not.
func (a *account) simulate(ctx context.Context, caller arn.ARN) (denied, doubtful []string, err error) {
	principal := caller.String()
	if caller.Resource == "root" { // it may do everything, and cannot be simulated
		return nil, nil, nil
	}
	// The ARN of a session lacks its role's path.
	if session, ok := strings.CutPrefix(caller.Resource, "assumed-role/"); ok {
		found, err := read(ctx, a, a.iam.GetRole, &iam.GetRoleInput{RoleName: new(path.Dir(session))})
		if err != nil {
			return nil, nil, err
		}
		principal = sdk.ToString(orZero(found.Role).Arn)
	}
	named := func(kind string) []string {
		return []string{"arn:" + caller.Partition + ":iam::" + caller.AccountID + ":" + kind + a.iamPath() + a.prefix()}
	}
	var policy struct {
		Statement []struct {
			Sid    string
			Action []string
		}
	}
	if err := json.Unmarshal(userPolicy, &policy); err != nil {
		return nil, nil, err
	}
	// The statements that are worth simulating, by their Sid.
	requests := map[string]iam.SimulatePrincipalPolicyInput{
		"Roles":    {ResourceArns: named("role")},
		"Profiles": {ResourceArns: named("instance-profile")},
		"Resources": {ContextEntries: []iamtypes.ContextEntry{{
			ContextKeyName: new("aws:RequestedRegion"), ContextKeyType: iamtypes.ContextKeyTypeEnumString,
			ContextKeyValues: []string{a.region},
		}}},
	}
	for _, statement := range policy.Statement {
		request, worth := requests[statement.Sid]
		if !worth {
			continue
		}
		request.PolicySourceArn, request.ActionNames = &principal, statement.Action
		results, err := list(ctx, a, iam.NewSimulatePrincipalPolicyPaginator(a.iam, &request),
			func(page *iam.SimulatePrincipalPolicyOutput) []iamtypes.EvaluationResult {
				return page.EvaluationResults
			})
		if err != nil {
			return nil, nil, err
		}
		for _, result := range results {
			// The simulator misjudges an organisation's policies that have conditions.
			byOrganisation := result.OrganizationsDecisionDetail != nil && !result.OrganizationsDecisionDetail.AllowedByOrganizations
			switch {
			case result.EvalDecision == iamtypes.PolicyEvaluationDecisionTypeAllowed:
			case request.ResourceArns != nil && len(result.MissingContextValues) == 0 && !byOrganisation:
				denied = append(denied, sdk.ToString(result.EvalActionName))
			default:
				doubtful = append(doubtful, sdk.ToString(result.EvalActionName))
			}
		}
	}
	return denied, doubtful, nil
}
