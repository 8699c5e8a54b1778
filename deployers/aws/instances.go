package aws

import (
	"cmp"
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

// The states of an instance that we wait for.
const (
	running    = types.InstanceStateNameRunning
	stopped    = types.InstanceStateNameStopped
	terminated = types.InstanceStateNameTerminated
)

func (a *account) Launch(ctx context.Context, m kubeadm.Machine, script string) (kubeadm.Machine, error) {
	s, err := cloud.Load[site](a.ref, name)
	if err != nil {
		return m, err
	}
	userData, tags, err := a.userData(ctx, m, script)
	if err != nil {
		return m, fmt.Errorf("write the user data of %s: %w", m.Name, err)
	}
	started, err := change(ctx, a, a.ec2.RunInstances, a.request(s, m, userData, tags))
	if isStockout(err) {
		err = fmt.Errorf("%w: %w", cloud.ErrStockout, err)
	}
	if err == nil && len(started.Instances) != 1 {
		err = fmt.Errorf("EC2 started %d", len(started.Instances))
	}
	if err == nil {
		m.ID = sdk.ToString(started.Instances[0].InstanceId)
		var instance types.Instance
		instance, err = a.await(ctx, m.ID, running)
		m.Address = sdk.ToString(instance.PublicIpAddress)
	}
	if err != nil {
		return m, fmt.Errorf("create the instance %s: %w", m.Name, err)
	}
	return m, nil
}

func (a *account) request(s site, m kubeadm.Machine, userData string, extraTags []types.Tag) *ec2.RunInstancesInput {
	options := a.ref.Options
	in := &ec2.RunInstancesInput{
		ClientToken: new(rand.Text()), MinCount: sdk.Int32(1), MaxCount: sdk.Int32(1),
		InstanceType: types.InstanceType(options["node-size"]),
		UserData:     new(base64.StdEncoding.EncodeToString([]byte(userData))),
		// One hop keeps the user data, and the profile, from pods that are not on the host's network.
		MetadataOptions: &types.InstanceMetadataOptionsRequest{
			HttpTokens: types.HttpTokensStateRequired, HttpPutResponseHopLimit: sdk.Int32(1),
		},
		NetworkInterfaces: []types.InstanceNetworkInterfaceSpecification{{
			DeviceIndex: sdk.Int32(0), SubnetId: &s.Subnets[slices.Index(s.Zones, m.Zone)], Groups: []string{s.Group},
			AssociatePublicIpAddress: new(true), DeleteOnTermination: new(true),
		}},
		TagSpecifications: append(a.tags(types.ResourceTypeInstance, m.Name, a.clusterTag()), a.tags(types.ResourceTypeVolume, m.Name)...),

		InstanceInitiatedShutdownBehavior: types.ShutdownBehaviorTerminate, // which is how it ends itself
	}
	in.TagSpecifications[0].Tags = append(in.TagSpecifications[0].Tags, extraTags...)
	if a.ref.Expires.IsZero() {
		in.InstanceInitiatedShutdownBehavior = types.ShutdownBehaviorStop
	}
	if key := options["ssh-key"]; key != "" {
		in.KeyName = &key
	}
	image := s.Images.Worker
	if m.IsReplica() {
		image, in.InstanceType = s.Images.Replica, types.InstanceType(options["master-size"])
		in.IamInstanceProfile = &types.IamInstanceProfileSpecification{Name: new(a.prefix())}
	}
	in.ImageId = &image.ID
	in.BlockDeviceMappings = []types.BlockDeviceMapping{{DeviceName: &image.RootDevice, Ebs: &types.EbsBlockDevice{
		VolumeSize: new(int32(options.Int(cloud.OptionDiskSize))), VolumeType: types.VolumeTypeGp3, DeleteOnTermination: new(true),
	}}}
	return in
}

// await waits for an instance's state. An instance that cannot be found is terminated, or else too new.
func (a *account) await(ctx context.Context, id string, want types.InstanceStateName) (instance types.Instance, err error) {
	err = a.backoff.Poll(ctx, func() (bool, error) {
		found, err := a.describeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{id}})
		if isNotFound(err) || err == nil && len(found) == 0 {
			return want == terminated, nil
		}
		if err != nil {
			return false, err
		}
		instance = found[0]
		if state := stateOf(instance); state == want || state != terminated {
			return state == want, nil
		}
		reason := sdk.ToString(orZero(instance.StateReason).Message)
		if strings.Contains(reason, "InsufficientInstanceCapacity") {
			return false, fmt.Errorf("%w: %s", cloud.ErrStockout, reason)
		}
		return false, fmt.Errorf("%s was terminated: %s", id, cmp.Or(reason, "no reason was given"))
	})
	return instance, err
}

// orZero reads a part of a reply, any of which may be absent.
func orZero[T any](part *T) T { return *cmp.Or(part, new(T)) }

func stateOf(instance types.Instance) types.InstanceStateName { return orZero(instance.State).Name }

func (a *account) describeInstances(ctx context.Context, in *ec2.DescribeInstancesInput) ([]types.Instance, error) {
	return list(ctx, a, ec2.NewDescribeInstancesPaginator(a.ec2, in), func(page *ec2.DescribeInstancesOutput) (all []types.Instance) {
		for _, reservation := range page.Reservations {
			all = append(all, reservation.Instances...)
		}
		return all
	})
}

// living leaves out terminated instances, which stay listed for an hour.
func (a *account) living(ctx context.Context, filters ...types.Filter) ([]types.Instance, error) {
	all, err := a.describeInstances(ctx, &ec2.DescribeInstancesInput{Filters: filters})
	return slices.DeleteFunc(all, func(i types.Instance) bool { return stateOf(i) == terminated }), err
}

func (a *account) List(ctx context.Context) ([]kubeadm.Machine, error) {
	instances, err := a.living(ctx, a.marked())
	if err != nil {
		return nil, fmt.Errorf("list the instances: %w", err)
	}
	var machines []kubeadm.Machine
	for _, instance := range instances {
		m := kubeadm.Machine{
			Name: markOf(instance.Tags)["Name"], ID: sdk.ToString(instance.InstanceId),
			Zone: sdk.ToString(orZero(instance.Placement).AvailabilityZone), Address: sdk.ToString(instance.PublicIpAddress),
		}
		// Anybody can change a tag, and the name becomes a directory.
		if !strings.HasPrefix(m.Name, a.prefix()) || strings.Contains(m.Name, "/") {
			m.Name = m.ID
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
	_, err := a.await(ctx, id, terminated)
	return err
}

func (a *account) Power(ctx context.Context, m kubeadm.Machine, on bool) (err error) {
	ids, want := []string{m.ID}, running
	if on {
		err = apply(ctx, a, a.ec2.StartInstances, &ec2.StartInstancesInput{InstanceIds: ids})
	} else {
		want = stopped
		err = apply(ctx, a, a.ec2.StopInstances, &ec2.StopInstancesInput{InstanceIds: ids, Force: new(true)})
	}
	if err == nil {
		_, err = a.await(ctx, m.ID, want)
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
