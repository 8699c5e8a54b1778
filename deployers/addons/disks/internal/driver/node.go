package driver

import (
	"context"
	_ "embed"
	"errors"
	"path"
	"regexp"
	"strings"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kubetest/kubetest/deployers/addons/disks/internal/store"
	"github.com/kubetest/kubetest/signals/proc"
)

//go:embed node.sh
var script string

// A file system's type becomes part of a program's name.
var validFSType = regexp.MustCompile(`^[a-z0-9]+$`)

// Node is a machine that disks are mounted on.
type Node struct {
	Name string
	// Command returns the command that runs args in the node, as root, with stdin passed on.
	Command func(args ...string) proc.Command
	// Images is where the node sees the store's directory.
	Images string
}

// Probe formats and mounts a small image, to learn whether disks can work.
func (n Node) Probe(ctx context.Context) error { return n.run(ctx, "probe", n.Images) }

// Release unmounts every disk, and so frees its loop device. If a disk is
// mounted, that ends the kubelet and the containers which use the disk.
func (n Node) Release(ctx context.Context) error { return n.run(ctx, "release", n.Images) }

func (n Node) run(ctx context.Context, verb string, args ...string) error {
	command := n.Command(append([]string{"sh", "-c", script, "node.sh", verb}, args...)...)
	command.Name = verb + " on " + n.Name
	return proc.Run(ctx, command)
}

// nodeService is CSI's Node service.
type nodeService struct {
	csi.UnimplementedNodeServer
	node  Node
	disks store.Store
}

func (s nodeService) NodeGetInfo(context.Context, *csi.NodeGetInfoRequest) (*csi.NodeGetInfoResponse, error) {
	return &csi.NodeGetInfoResponse{NodeId: s.node.Name}, nil
}

func (nodeService) NodeGetCapabilities(context.Context, *csi.NodeGetCapabilitiesRequest) (*csi.NodeGetCapabilitiesResponse, error) {
	return &csi.NodeGetCapabilitiesResponse{Capabilities: []*csi.NodeServiceCapability{{
		Type: &csi.NodeServiceCapability_Rpc{Rpc: &csi.NodeServiceCapability_RPC{Type: csi.NodeServiceCapability_RPC_STAGE_UNSTAGE_VOLUME}},
	}}}, nil
}

func (s nodeService) NodeStageVolume(ctx context.Context, req *csi.NodeStageVolumeRequest) (*csi.NodeStageVolumeResponse, error) {
	mount := req.GetVolumeCapability().GetMount()
	if mount == nil {
		return nil, status.Error(codes.InvalidArgument, "raw block volumes are not offered")
	}
	fsType := mount.GetFsType()
	if fsType == "" {
		fsType = "ext4"
	}
	if !validFSType.MatchString(fsType) {
		return nil, status.Errorf(codes.InvalidArgument, "%q is not a file system type, such as ext4", fsType)
	}
	if err := errors.Join(absolute(req.GetStagingTargetPath()), s.attached(req.GetVolumeId())); err != nil {
		return nil, err
	}
	image := path.Join(s.node.Images, store.Image(req.GetVolumeId()))
	return &csi.NodeStageVolumeResponse{}, s.node.run(ctx, "stage", image, req.GetStagingTargetPath(), fsType,
		strings.Join(mount.GetMountFlags(), ","))
}

func (s nodeService) NodePublishVolume(ctx context.Context, req *csi.NodePublishVolumeRequest) (*csi.NodePublishVolumeResponse, error) {
	if err := errors.Join(absolute(req.GetStagingTargetPath()), absolute(req.GetTargetPath()), s.attached(req.GetVolumeId())); err != nil {
		return nil, err
	}
	mode := "rw"
	if req.GetReadonly() {
		mode = "ro"
	}
	return &csi.NodePublishVolumeResponse{}, s.node.run(ctx, "publish", req.GetStagingTargetPath(), req.GetTargetPath(), mode)
}

func (s nodeService) NodeUnpublishVolume(
	ctx context.Context, req *csi.NodeUnpublishVolumeRequest,
) (*csi.NodeUnpublishVolumeResponse, error) {
	if err := absolute(req.GetTargetPath()); err != nil {
		return nil, err
	}
	return &csi.NodeUnpublishVolumeResponse{}, s.node.run(ctx, "unpublish", req.GetTargetPath())
}

func (s nodeService) NodeUnstageVolume(ctx context.Context, req *csi.NodeUnstageVolumeRequest) (*csi.NodeUnstageVolumeResponse, error) {
	if err := absolute(req.GetStagingTargetPath()); err != nil {
		return nil, err
	}
	return &csi.NodeUnstageVolumeResponse{}, s.node.run(ctx, "unstage", req.GetStagingTargetPath())
}

// attached keeps a node from a disk that it does not hold: every node can see every image.
func (s nodeService) attached(handle string) error {
	disk, err := s.disks.Get(handle)
	switch {
	case err != nil:
		return err
	case !disk.Exists():
		return status.Errorf(codes.NotFound, "disk %s does not exist", handle)
	case disk.Node != s.node.Name:
		return status.Errorf(codes.FailedPrecondition, "disk %s is not attached to %s", handle, s.node.Name)
	}
	return nil
}

func absolute(dir string) error {
	if !path.IsAbs(dir) {
		return status.Errorf(codes.InvalidArgument, "%q is not an absolute path", dir)
	}
	return nil
}
