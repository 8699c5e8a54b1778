package aws

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/servicequotas"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/boskos"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

// mostAPIRanges is how many inbound rules a security group holds unless its quota was raised.
const mostAPIRanges = 60

func (d deployer) Preflight(ctx context.Context, ref deployers.Ref, want deployers.Spec) []deployers.Check {
	checks := []deployers.Check{kubeadm.Check(ref, want)}
	if ranges := len(cloud.Ranges(ref.Options, cloud.OptionAPIFrom)); ranges > 0 && ranges+1+cloud.Workers(want) > mostAPIRanges {
		checks = append(checks, deployers.Check{
			Name:   "api-from",
			Detail: fmt.Sprintf("its ranges and the machines take a rule each, and a security group usually holds %d", mostAPIRanges),
			Remedy: "ask for fewer --nodes, unless that quota was raised",
		})
	}
	if ref.Lease == nil && boskos.Asked(ref.Options) { // under "kubetest doctor", which leases nothing
		return append(checks, deployers.Check{Name: "credentials", Detail: "to be leased from Boskos"})
	}
	a, err := connect(ctx, d.Deployer.Host, ref)
	var caller arn.ARN
	if err == nil {
		a.backoff = a.backoff.Brief()
		caller, err = a.caller(ctx)
	}
	if err != nil {
		const remedy = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or run: aws configure"
		return append(checks, cloud.Finding("credentials", "", err, remedy))
	}
	zones, noZones := a.findZones(ctx)
	images, noImages := a.findImages(ctx)
	return slices.Concat(checks, []deployers.Check{
		{Name: "credentials", Detail: "account " + caller.AccountID + ", in " + a.region},
		cloud.Finding("zones", strings.Join(zones, ", "), noZones,
			"check the options region and zone, and the permissions in docs/clouds.md"),
		cloud.Finding("image", images.Worker.ID, noImages, "check the options image-project, image-family, node-image and master-image"),
	}, a.checkRoom(ctx, want), a.checkPermissions(ctx, caller))
}

// checkRoom checks that the instance types exist, and that the quotas have room.
func (a *account) checkRoom(ctx context.Context, want deployers.Spec) (checks []deployers.Check) {
	cpus := 0
	for i, key := range []string{"master-size", "node-size"} {
		size := a.ref.Options[key]
		found, err := read(ctx, a, a.ec2.DescribeInstanceTypes,
			&ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{types.InstanceType(size)}})
		checks = append(checks, cloud.Finding(key, size, err, "choose another with --option "+key))
		if err == nil && len(found.InstanceTypes) > 0 && isStandard(size) {
			cpus += []int{1, cloud.Workers(want)}[i] * int(orZero(orZero(found.InstanceTypes[0].VCpuInfo).DefaultVCpus))
		}
	}
	quotas, err := a.quotas(ctx, cpus)
	if err != nil {
		return append(checks, cloud.Unchecked("quotas", err, "grant servicequotas:GetServiceQuota to have them checked"))
	}
	return append(checks, cloud.CheckQuotas(quotas))
}

// isStandard reports whether an instance type counts against the quota of the standard families.
func isStandard(size string) bool {
	return regexp.MustCompile(`^([acdhimrtz]|im|is)[0-9]`).MatchString(size)
}

func (a *account) quotas(ctx context.Context, cpus int) ([]cloud.Quota, error) {
	vpcLimit, noVPCLimit := a.limit(ctx, "vpc", "L-F678F1CE")
	cpuLimit, noCPULimit := a.limit(ctx, "ec2", "L-1216C47A")
	vpcs, noVPCs := a.vpcs(ctx)
	instances, noInstances := a.living(ctx)
	used := 0
	for _, i := range instances {
		active := stateOf(i) == running || stateOf(i) == types.InstanceStateNamePending
		if active && i.InstanceLifecycle == "" && isStandard(string(i.InstanceType)) {
			cpu := orZero(i.CpuOptions)
			used += int(orZero(cpu.CoreCount) * orZero(cpu.ThreadsPerCore))
		}
	}
	return []cloud.Quota{
		{Name: "VPCs", Limit: vpcLimit, Used: len(vpcs), Need: 1},
		{Name: "vCPUs", Limit: cpuLimit, Used: used, Need: cpus},
	}, cmp.Or(noVPCLimit, noCPULimit, noVPCs, noInstances)
}

// limit returns the quota that applies to the account in the region.
func (a *account) limit(ctx context.Context, service, code string) (int, error) {
	found, err := a.limits.GetServiceQuota(ctx, &servicequotas.GetServiceQuotaInput{ServiceCode: &service, QuotaCode: &code})
	if err != nil {
		return 0, err
	}
	value := orZero(found.Quota).Value
	if value == nil {
		return 0, fmt.Errorf("the quota %s has no value", code)
	}
	return int(*value), nil
}
