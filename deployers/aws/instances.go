package aws

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers/aws/internal/api"
	"github.com/kubetest/kubetest/deployers/internal/cloud"
	"github.com/kubetest/kubetest/deployers/internal/kubeadm"
)

// The states of an instance that we wait for.
const (
	running    = "running"
	stopped    = "stopped"
	terminated = "terminated"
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
	started, err := change(ctx, a, a.request(s, m, userData, tags))
	if isStockout(err) {
		err = fmt.Errorf("%w: %w", cloud.ErrStockout, err)
	}
	if err == nil && len(started.Instances) != 1 {
		err = fmt.Errorf("EC2 started %d", len(started.Instances))
	}
	if err == nil {
		m.ID = started.Instances[0].ID
		var instance api.Instance
		instance, err = a.await(ctx, m.ID, running)
		m.Address = instance.PublicAddress
	}
	if err != nil {
		return m, fmt.Errorf("create the instance %s: %w", m.Name, err)
	}
	return m, nil
}

func (a *account) request(s site, m kubeadm.Machine, userData string, extraTags []api.Tag) api.RunInstances {
	options := a.ref.Options
	size, image, profile := options["node-size"], s.Images.Worker, ""
	if m.IsReplica() {
		size, image, profile = options["master-size"], s.Images.Replica, a.prefix()
	}
	tags := append(a.tags("instance", m.Name, a.clusterTag()), a.tags("volume", m.Name)...)
	tags[0].Tags = append(tags[0].Tags, extraTags...)
	shutdown := "terminate" // which is how it ends itself
	if a.ref.Expires.IsZero() {
		shutdown = "stop"
	}
	return api.RunInstances{
		ClientToken: rand.Text(), MinCount: 1, MaxCount: 1,
		ImageId: image.ID, InstanceType: size, Profile: profile, KeyName: options["ssh-key"],
		UserData: base64.StdEncoding.EncodeToString([]byte(userData)),
		// One hop keeps the user data, and the profile, from pods that are not on the host's network.
		MetadataTokens: "required", MetadataHops: 1,
		NetworkInterface: []api.NewInterface{{
			DeviceIndex: new(0), SubnetId: s.Subnets[slices.Index(s.Zones, m.Zone)], SecurityGroupId: []string{s.Group},
			AssociatePublicIpAddress: true, DeleteOnTermination: true,
		}},
		BlockDeviceMapping: []api.NewVolume{{DeviceName: image.RootDevice, GiB: options.Int(cloud.OptionDiskSize), Type: "gp3", DeleteOnTermination: true}},
		TagSpecification:   tags, ShutdownBehavior: shutdown,
	}
}

// await waits for an instance's state. An instance that cannot be found is terminated, or else too new.
func (a *account) await(ctx context.Context, id, want string) (instance api.Instance, err error) {
	err = a.backoff.Poll(ctx, func() (bool, error) {
		found, err := list(ctx, a, api.DescribeInstances{InstanceId: []string{id}})
		if isNotFound(err) || err == nil && (len(found) == 0 || len(found[0].Instances) == 0) {
			return want == terminated, nil
		}
		if err != nil {
			return false, err
		}
		switch instance = found[0].Instances[0]; {
		case instance.State == want || instance.State != terminated:
			return instance.State == want, nil
		case strings.Contains(instance.StateReason, "InsufficientInstanceCapacity"):
			return false, fmt.Errorf("%w: %s", cloud.ErrStockout, instance.StateReason)
		default:
			return false, fmt.Errorf("%s was terminated: %s", id, cmp.Or(instance.StateReason, "no reason was given"))
		}
	})
	return instance, err
}

// living leaves out terminated instances, which stay listed for an hour.
func (a *account) living(ctx context.Context, filters ...api.Filter) (all []api.Instance, err error) {
	reservations, err := list(ctx, a, api.DescribeInstances{Filter: filters})
	for _, reservation := range reservations {
		all = append(all, reservation.Instances...)
	}
	return slices.DeleteFunc(all, func(i api.Instance) bool { return i.State == terminated }), err
}

func (a *account) List(ctx context.Context) ([]kubeadm.Machine, error) {
	instances, err := a.living(ctx, a.marked())
	if err != nil {
		return nil, fmt.Errorf("list the instances: %w", err)
	}
	var machines []kubeadm.Machine
	for _, instance := range instances {
		m := kubeadm.Machine{Name: markOf(instance.Tags)["Name"], ID: instance.ID, Zone: instance.Zone, Address: instance.PublicAddress}
		if !strings.HasPrefix(m.Name, a.prefix()) || strings.Contains(m.Name, "/") { // anybody can change a tag, and the name becomes a directory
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
	if err := remove(ctx, a, api.TerminateInstances{InstanceId: []string{id}}); err != nil {
		return err
	}
	_, err := a.await(ctx, id, terminated)
	return err
}

func (a *account) Power(ctx context.Context, m kubeadm.Machine, on bool) (err error) {
	ids, want := []string{m.ID}, running
	if on {
		err = apply(ctx, a, api.StartInstances{InstanceId: ids})
	} else {
		want = stopped
		err = apply(ctx, a, api.StopInstances{InstanceId: ids, Force: true})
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
	console, err := read(ctx, a, api.GetConsoleOutput{InstanceId: m.ID, Latest: true})
	if hasCode(err, "UnsupportedOperation") { // older instance types have the boot's output only
		console, err = read(ctx, a, api.GetConsoleOutput{InstanceId: m.ID})
	}
	if err != nil {
		return "", err
	}
	text, err := base64.StdEncoding.DecodeString(console.Base64)
	return string(text), err
}
