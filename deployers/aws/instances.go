package aws

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

const rootVolumeGiB = 50

func (a *account) Launch(ctx context.Context, m kubeadm.Machine, script string) (kubeadm.Machine, error) {
	s, err := cloud.Load[site](a.ref, name)
	if err != nil {
		return m, err
	}
	started, err := change(ctx, a, a.ec2.RunInstances, a.request(s, m, script))
	if isStockout(err) {
		err = fmt.Errorf("%w: %w", cloud.ErrStockout, err)
	}
	if err == nil && len(started.Instances) != 1 {
		err = fmt.Errorf("EC2 started %d", len(started.Instances))
	}
	if err == nil {
		m.ID = sdk.ToString(started.Instances[0].InstanceId)
		err = a.await(ctx, m.ID, types.InstanceStateNameRunning)
	}
	if err != nil {
		return m, fmt.Errorf("create the instance %s: %w", m.Name, err)
	}
	return m, nil
}

func (a *account) request(s site, m kubeadm.Machine, script string) *ec2.RunInstancesInput {
	options := a.ref.Options
	size, image := options["node-size"], s.Images.Worker
	var profile *types.IamInstanceProfileSpecification
	if m.IsReplica() {
		size, image, profile = options["master-size"], s.Images.Replica, &types.IamInstanceProfileSpecification{Name: new(a.prefix())}
	}
	request := &ec2.RunInstancesInput{
		ClientToken: new(rand.Text()), MinCount: new(int32(1)), MaxCount: new(int32(1)),
		ImageId: &image.ID, InstanceType: types.InstanceType(size), IamInstanceProfile: profile,
		UserData: new(base64.StdEncoding.EncodeToString([]byte(script))),
		// One hop keeps the user data, and the profile, from pods that are not on the host's network.
		MetadataOptions: &types.InstanceMetadataOptionsRequest{HttpTokens: types.HttpTokensStateRequired, HttpPutResponseHopLimit: new(int32(1))},
		NetworkInterfaces: []types.InstanceNetworkInterfaceSpecification{{
			DeviceIndex: new(int32(0)), SubnetId: &s.Subnets[slices.Index(s.Zones, m.Zone)], Groups: []string{s.Group},
			AssociatePublicIpAddress: new(true), DeleteOnTermination: new(true),
		}},
		BlockDeviceMappings: []types.BlockDeviceMapping{{DeviceName: &image.RootDevice, Ebs: &types.EbsBlockDevice{
			VolumeSize: new(int32(rootVolumeGiB)), VolumeType: types.VolumeTypeGp3, DeleteOnTermination: new(true),
		}}},
		TagSpecifications: append(a.tags(types.ResourceTypeInstance, m.Name, a.clusterTag()), a.tags(types.ResourceTypeVolume, m.Name)...),
	}
	if key := options["ssh-key"]; key != "" {
		request.KeyName = &key
	}
	return request
}

// await waits for an instance's state. An instance that cannot be found is terminated, or else too new.
func (a *account) await(ctx context.Context, id string, want types.InstanceStateName) error {
	return a.pace.Poll(ctx, func() (bool, error) {
		found, err := read(ctx, a, a.ec2.DescribeInstances, &ec2.DescribeInstancesInput{InstanceIds: []string{id}})
		if isNotFound(err) || err == nil && (len(found.Reservations) == 0 || len(found.Reservations[0].Instances) == 0) {
			return want == types.InstanceStateNameTerminated, nil
		}
		if err != nil {
			return false, err
		}
		instance := found.Reservations[0].Instances[0]
		if state := stateOf(instance); state == want || state != types.InstanceStateNameTerminated {
			return state == want, nil
		}
		reason := "no reason was given"
		if instance.StateReason != nil {
			reason = sdk.ToString(instance.StateReason.Message)
		}
		if strings.Contains(reason, "InsufficientInstanceCapacity") {
			return false, fmt.Errorf("%w: %s", cloud.ErrStockout, reason)
		}
		return false, fmt.Errorf("%s was terminated: %s", id, reason)
	})
}

func stateOf(instance types.Instance) types.InstanceStateName {
	if instance.State == nil {
		return types.InstanceStateNamePending
	}
	return instance.State.Name
}

// living leaves out terminated instances, which stay listed for an hour.
func (a *account) living(ctx context.Context, filters ...types.Filter) (all []types.Instance, err error) {
	err = pages(ctx, a, ec2.NewDescribeInstancesPaginator(a.ec2, &ec2.DescribeInstancesInput{Filters: filters}), func(page *ec2.DescribeInstancesOutput) {
		for _, reservation := range page.Reservations {
			all = append(all, reservation.Instances...)
		}
	})
	return slices.DeleteFunc(all, func(i types.Instance) bool { return stateOf(i) == types.InstanceStateNameTerminated }), err
}

func (a *account) List(ctx context.Context) ([]kubeadm.Machine, error) {
	instances, err := a.living(ctx, a.marked())
	if err != nil {
		return nil, fmt.Errorf("list the instances: %w", err)
	}
	var machines []kubeadm.Machine
	for _, instance := range instances {
		m := kubeadm.Machine{Name: markOf(instance.Tags)["Name"], ID: sdk.ToString(instance.InstanceId)}
		if !strings.HasPrefix(m.Name, a.prefix()) || strings.Contains(m.Name, "/") { // anybody can change a tag, and the name becomes a directory
			m.Name = m.ID
		}
		if instance.Placement != nil {
			m.Zone = sdk.ToString(instance.Placement.AvailabilityZone)
		}
		machines = append(machines, m)
	}
	return machines, nil
}

func (a *account) Terminate(ctx context.Context, m kubeadm.Machine) error {
	return a.terminate(ctx, m.ID)
}

func (a *account) terminate(ctx context.Context, id string) error {
	if err := remove(ctx, a, a.ec2.TerminateInstances, &ec2.TerminateInstancesInput{InstanceIds: []string{id}}); err != nil {
		return err
	}
	return a.await(ctx, id, types.InstanceStateNameTerminated)
}

func (a *account) Power(ctx context.Context, m kubeadm.Machine, on bool) (err error) {
	ids, want := []string{m.ID}, types.InstanceStateNameRunning
	if on {
		err = apply(ctx, a, a.ec2.StartInstances, &ec2.StartInstancesInput{InstanceIds: ids})
	} else {
		want = types.InstanceStateNameStopped
		err = apply(ctx, a, a.ec2.StopInstances, &ec2.StopInstancesInput{InstanceIds: ids, Force: new(true)})
	}
	if err == nil {
		err = a.await(ctx, m.ID, want)
	}
	if err != nil {
		return fmt.Errorf("switch the power of %s: %w", m.Name, err)
	}
	return nil
}

func (a *account) Console(ctx context.Context, m kubeadm.Machine) (string, error) {
	console, err := read(ctx, a, a.ec2.GetConsoleOutput, &ec2.GetConsoleOutputInput{InstanceId: &m.ID, Latest: new(true)})
	if hasCode(err, "UnsupportedOperation") { // older instance types have the boot's output only
		console, err = read(ctx, a, a.ec2.GetConsoleOutput, &ec2.GetConsoleOutputInput{InstanceId: &m.ID})
	}
	if err != nil {
		return "", err
	}
	text, err := base64.StdEncoding.DecodeString(sdk.ToString(console.Output))
	return string(text), err
}
