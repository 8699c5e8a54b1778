package driver

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/wait"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/kubetest/kubetest/deployers/addons/disks/internal/store"
	"github.com/kubetest/kubetest/signals/proc"
)

// Mounting needs root, so here the node only records what it is asked to run.
// The script itself is tested on kind.
func TestAKubeletsCalls(t *testing.T) {
	dir, err := os.MkdirTemp("", "csi")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	socket, record, disks := filepath.Join(dir, "s"), filepath.Join(dir, "ran"), store.Store{Dir: dir}
	node := Node{Name: "a", Images: "/images", Command: func(args ...string) proc.Command {
		if args[0] == "sh" {
			args = append([]string{"sh", "-c", `printf '%s|' "$@" >"$0"`, record}, args[4:]...)
		}
		return proc.Command{Path: args[0], Args: args[1:]}
	}}
	ctx, cancel := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	serving.Go(func() { Serve(ctx, slog.New(slog.NewTextHandler(t.Output(), nil)), node, socket, disks) })
	defer serving.Wait()
	defer cancel()
	for handle, holder := range map[string]string{"ours": "a", "theirs": "b"} {
		if disks.Create(ctx, handle, 1) != nil || disks.Attach(ctx, handle, holder) != nil {
			t.Fatal("cannot attach " + handle)
		}
	}

	conn, err := grpc.NewClient("unix:"+socket, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.WaitForReady(true)))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	info, err := registration.NewRegistrationClient(conn).GetInfo(ctx, &registration.InfoRequest{})
	if err != nil || info.GetName() != store.Driver || info.GetType() != registration.CSIPlugin {
		t.Fatalf("GetInfo: %v, %v", info, err)
	}

	for _, test := range []struct {
		handle, dir, fsType string
		code                codes.Code
		ran                 string
	}{
		{"ours", "/it's $(here)", "ext3", codes.OK, "stage|/images/ours.img|/it's $(here)|ext3|noatime,nodev|"},
		{"ours", "/dir", "", codes.OK, "stage|/images/ours.img|/dir|ext4|noatime,nodev|"},
		{"theirs", "/dir", "ext4", codes.FailedPrecondition, ""},
		{"../ours", "/dir", "ext4", codes.NotFound, ""},
		{"ours", "--bind", "ext4", codes.InvalidArgument, ""},
		{"ours", "/dir", "x/../../sh", codes.InvalidArgument, ""},
	} {
		_ = os.Remove(record)
		_, err := csi.NewNodeClient(conn).NodeStageVolume(ctx, &csi.NodeStageVolumeRequest{
			VolumeId: test.handle, StagingTargetPath: test.dir,
			VolumeCapability: &csi.VolumeCapability{AccessType: &csi.VolumeCapability_Mount{
				Mount: &csi.VolumeCapability_MountVolume{FsType: test.fsType, MountFlags: strings.Fields("noatime nodev")},
			}},
		})
		if ran, _ := os.ReadFile(record); status.Code(err) != test.code || string(ran) != test.ran {
			t.Errorf("%+v: got %v, and the node ran %q", test, err, ran)
		}
	}

	// A kubelet that has refused a driver looks at it again only when its socket is new.
	if err := os.Remove(socket); err != nil {
		t.Fatal(err)
	}
	// The relay may end before it has passed the answer on.
	_, _ = registration.NewRegistrationClient(conn).NotifyRegistrationStatus(ctx, &registration.RegistrationStatus{Error: "no API server"})
	err = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		_, err := os.Stat(socket)
		return err == nil, nil
	})
	if err != nil {
		t.Errorf("the socket was not made again after a refusal: %v", err)
	}
}
