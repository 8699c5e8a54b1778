// Package pods really runs the containers of the images that the user supplied, on
// hollow nodes: as processes in namespaces, with no container engine and no privileges.
// The hollow nodes decide when a container starts, is probed and stops.
package pods

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"path/filepath"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/local/hollow"
	"github.com/kubetest/kubetest/deployers/local/pods/images"
	"github.com/kubetest/kubetest/deployers/local/pods/sandbox"
	"github.com/kubetest/kubetest/signals/proc"
)

// Roles are the jobs that the binary must dispatch for this package.
func Roles() []proc.Role { return sandbox.Roles() }

// Config describes the cluster that a Runtime serves.
type Config struct {
	// Dir is private. It gets the unpacked images.
	Dir    string
	Client kubernetes.Interface
	// APIServer is where this machine reaches the API server, as HOST:PORT.
	APIServer string
	Log       *slog.Logger
}

// Runtime is the hollow.Runtime of one cluster.
type Runtime struct {
	config  Config
	images  *images.Store
	kubelet *kubelet

	mu   sync.Mutex
	pods map[types.UID]*pod
}

// New returns a runtime without images. Close it when its fleet has ended.
func New(config Config) (*Runtime, error) {
	r := &Runtime{config: config, images: images.NewStore(filepath.Join(config.Dir, "images")), pods: map[types.UID]*pod{}}
	var err error
	r.kubelet, err = newKubelet(r)
	return r, err
}

// Close ends the requests for logs, commands and ports.
func (r *Runtime) Close() { r.kubelet.close() }

// Load makes the images those that new pods get.
func (r *Runtime) Load(ctx context.Context, list []deployers.Image) error {
	for _, image := range list {
		if err := r.images.Load(ctx, image.Name, image.Archive); err != nil {
			return fmt.Errorf("load the image %s: %w", image.Name, err)
		}
	}
	return nil
}

// ImageID implements hollow.Runtime.
func (r *Runtime) ImageID(image string) (string, bool) { return r.images.ID(image) }

// Dial connects to a node's kubelet or to a pod. A simulated pod refuses with the reason.
func (r *Runtime) Dial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	if hollow.IsNodeAddress(address.Addr()) && address.Port() == kubeletPort {
		return r.kubelet.dial(ctx)
	}
	err := errNotReal
	for _, p := range r.podsAt(address.Addr()) {
		var conn net.Conn
		if conn, err = p.sandbox.Dial(ctx, address.String()); err == nil {
			return conn, nil
		}
	}
	return nil, err
}

var errNotReal = errors.New("this cluster's nodes are hollow, and run only the containers of images given with --image; " +
	"give the image, or use a deployment with real nodes, such as kind")

// podsAt can return several, since those with hostNetwork have their node's address.
func (r *Runtime) podsAt(address netip.Addr) (found []*pod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.pods {
		if p.address == address && !p.stopped.Load() {
			found = append(found, p)
		}
	}
	return found
}

func (r *Runtime) pod(uid types.UID) *pod {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pods[uid]
}
