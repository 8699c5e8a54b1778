// Package disks is the add-on that gives a laptop's cluster attachable disks: a
// default StorageClass, a provisioner and an attacher under Kubernetes' own
// controllers and, where pods are real, a CSI driver that formats and mounts.
package disks

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/addons/disks/internal/store"
	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	name        = "disks"
	lagOption   = name + ".detach-lag"
	faultOption = name + ".fault"

	neverDetaches = "never-detaches"
	never         = 100 * 365 * 24 * time.Hour
)

// Addon returns the add-on "disks".
func Addon() deployers.Addon {
	return deployers.Addon{
		Name:        name,
		Summary:     "attachable disks: a CSI driver on loop devices on kind, directories on hollow nodes",
		Feature:     control.PodDisks,
		Deployments: []string{"local", "kubemark", "kind"},
		Options: []deployers.Option{
			{Key: lagOption, Default: "500ms", Help: "how long a disk takes to leave its node", Check: deployers.IsDuration},
			{
				Key: faultOption, Check: deployers.OneOf(neverDetaches),
				Help: "break the add-on, to prove that a suite can fail: " + neverDetaches,
			},
		},
		Roles: []proc.Role{daemon.Role(name, serve)},
		New:   func(host deployers.Host) deployers.Installer { return installer{host} },
	}
}

type installer struct{ host deployers.Host }

var (
	_ deployers.DiskManager  = installer{}
	_ deployers.LogCollector = installer{}
)

func (i installer) Install(ctx context.Context, ref deployers.Ref, _ deployers.Spec, _ deployers.Cluster) (deployers.Cluster, error) {
	client, err := kube.Client(ref.Kubeconfig())
	if err != nil {
		return deployers.Cluster{}, err
	}
	if err := os.MkdirAll(storeOf(ref).Dir, 0o700); err != nil {
		return deployers.Cluster{}, err
	}
	nodes, err := realNodes(ctx, i.host.Env, ref)
	if err == nil && len(nodes) > 0 {
		err = probe(ctx, nodes[0])
	}
	if err == nil {
		err = daemon.Start(ctx, i.host, daemonOf(ref), struct{}{})
	}
	if err == nil {
		err = declare(ctx, client)
	}
	if err == nil {
		err = awaitRegistration(ctx, client, nodes)
	}
	if err != nil {
		return deployers.Cluster{}, err
	}
	if len(nodes) > 0 {
		// A kubelet reports the volumes that it uses only every ten seconds.
		return profile("disks are files, mounted through loop devices, and an attachment is a record that lets one node mount",
			time.Minute), nil
	}
	hollow := profile("disks are records, and a directory of this machine for each that a real pod uses", 25*time.Second)
	hollow.Features = append(hollow.Features,
		control.Feature{Name: control.DiskFormats, Simulated: "a disk has no file system or size of its own"})
	return hollow, nil
}

// profile does not follow the lag option, so that too long a lag fails a suite.
func profile(simulated string, detach time.Duration) deployers.Cluster {
	return deployers.Cluster{
		Features: []control.Feature{{Name: control.PodDisks, Simulated: simulated}},
		Timeouts: control.Timeouts{control.DiskProvision: time.Minute, control.DiskDetach: detach},
	}
}

func (i installer) CollectLogs(ctx context.Context, ref deployers.Ref, dir string) error {
	return daemonOf(ref).CollectLogs(ctx, dir)
}

func (installer) Watch(ctx context.Context, ref deployers.Ref) error { return daemonOf(ref).Watch(ctx) }

func (installer) Disk(_ context.Context, ref deployers.Ref, handle string) (control.Disk, error) {
	disk, err := storeOf(ref).Get(handle)
	view := control.Disk{Exists: disk.Exists()}
	if disk.Node != "" {
		view.AttachedTo = []string{disk.Node}
	}
	return view, err
}

func (installer) DetachDisk(ctx context.Context, ref deployers.Ref, handle, node string) error {
	for {
		left, err := storeOf(ref).Detach(ctx, handle, node)
		if err != nil || left == 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("disk %s is still detaching from %s: %w", handle, node, context.Cause(ctx))
		case <-time.After(left):
		}
	}
}

func storeOf(ref deployers.Ref) store.Store {
	disks := store.Store{Dir: filepath.Join(daemonOf(ref).Dir(), "records"), DetachLag: ref.Options.Duration(lagOption)}
	if hasRealNodes(ref) {
		disks.Dir, disks.Images = sharedDir(ref), true
	}
	if ref.Options[faultOption] == neverDetaches {
		disks.DetachLag = never
	}
	return disks
}
