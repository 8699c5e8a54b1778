// Package driver is the CSI node plugin of disks on loop devices. It runs
// beside the cluster: the kubelet's calls arrive through a relay, and mkfs and
// mount are run in the node.
package driver

import (
	"context"
	"log/slog"
	"path"
	"time"

	"github.com/container-storage-interface/spec/lib/go/csi"
	"google.golang.org/grpc"
	registration "k8s.io/kubelet/pkg/apis/pluginregistration/v1"

	"github.com/kubetest/kubetest/deployers/addons/disks/internal/store"
	"github.com/kubetest/kubetest/deployers/internal/noderelay"
	"github.com/kubetest/kubetest/signals/proc"
)

// Socket is where a kubelet finds the driver. It serves both registration and CSI.
const Socket = "/var/lib/kubelet/plugins_registry/" + store.Driver + "-reg.sock"

// The pause between attempts to reach a node that is down doubles between these.
const (
	shortestPause = time.Second
	longestPause  = 8 * time.Second
)

// Serve answers on socket in node until ctx ends, through any restarts of the node.
func Serve(ctx context.Context, log *slog.Logger, node Node, socket string, disks store.Store) {
	log = log.With("node", node.Name)
	server := grpc.NewServer(grpc.WaitForHandlers(true), grpc.UnaryInterceptor(logCalls(log)))
	refused := make(chan struct{}, 1)
	registration.RegisterRegistrationServer(server, registrar{log: log, refused: refused})
	csi.RegisterIdentityServer(server, identity{})
	csi.RegisterNodeServer(server, nodeService{node: node, disks: disks})
	listener := noderelay.NewListener()
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	command := node.Command(noderelay.Args(socket)...)
	command.Name = "the relay"
	for pause := shortestPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		if err := relayUntil(ctx, refused, listener, command); ctx.Err() == nil {
			log.Warn("the relay has ended", "error", err)
		}
		if time.Since(began) > longestPause {
			pause = shortestPause
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// relayUntil ends the relay when the kubelet has refused the driver, as it does while its API server
// is away. It tries again only when the socket is made anew, which the next relay does.
func relayUntil(ctx context.Context, refused <-chan struct{}, listener *noderelay.Listener, command proc.Command) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-refused:
			cancel()
		case <-ctx.Done():
		}
	}()
	return listener.Run(ctx, command)
}

// logCalls logs the calls about a volume, but not their requests, which may hold secrets.
func logCalls(log *slog.Logger) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		reply, err := handle(ctx, req)
		if volume, ok := req.(interface{ GetVolumeId() string }); ok {
			log.Info(path.Base(info.FullMethod), "disk", volume.GetVolumeId(), "error", err)
		}
		return reply, err
	}
}

type registrar struct {
	registration.UnimplementedRegistrationServer
	log     *slog.Logger
	refused chan<- struct{}
}

// GetInfo names no endpoint, so the kubelet keeps to the socket that it found.
func (registrar) GetInfo(context.Context, *registration.InfoRequest) (*registration.PluginInfo, error) {
	return &registration.PluginInfo{Type: registration.CSIPlugin, Name: store.Driver, SupportedVersions: []string{"1.0.0"}}, nil
}

func (r registrar) NotifyRegistrationStatus(
	_ context.Context, status *registration.RegistrationStatus,
) (*registration.RegistrationStatusResponse, error) {
	r.log.Info("the kubelet answered", "registered", status.GetPluginRegistered(), "error", status.GetError())
	if !status.GetPluginRegistered() {
		select {
		case r.refused <- struct{}{}:
		default:
		}
	}
	return &registration.RegistrationStatusResponse{}, nil
}

type identity struct {
	csi.UnimplementedIdentityServer
}

func (identity) GetPluginInfo(context.Context, *csi.GetPluginInfoRequest) (*csi.GetPluginInfoResponse, error) {
	return &csi.GetPluginInfoResponse{Name: store.Driver, VendorVersion: "1"}, nil
}

func (identity) GetPluginCapabilities(context.Context, *csi.GetPluginCapabilitiesRequest) (*csi.GetPluginCapabilitiesResponse, error) {
	return &csi.GetPluginCapabilitiesResponse{}, nil
}

func (identity) Probe(context.Context, *csi.ProbeRequest) (*csi.ProbeResponse, error) {
	return &csi.ProbeResponse{}, nil
}
