// Package pods really runs the containers of images that are supplied or pulled, on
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

	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/local/hollow"
	"github.com/kubetest/kubetest/deployers/local/network"
	"github.com/kubetest/kubetest/deployers/local/pods/images"
	"github.com/kubetest/kubetest/deployers/local/pods/sandbox"
	"github.com/kubetest/kubetest/internal/pull"
	"github.com/kubetest/kubetest/signals/proc"
)

// Roles are the jobs that the binary must dispatch for this package.
func Roles() []proc.Role { return sandbox.Roles() }

// Config describes the cluster that a Runtime serves.
type Config struct {
	// Dir gets the unpacked images, what containers write and the claims' data. It is removed with the runtime.
	Dir string
	// CoverDir is what the containers of a covered image have at deployers.CoverMount.
	CoverDir string
	Client   kubernetes.Interface
	Network  network.Config
	// Puller is nil where no image is pulled.
	Puller *pull.Puller
	// Notices is for the user. Fail is told when no real pod can run any more.
	Log, Notices *slog.Logger
	Fail         func(error)
}

// Runtime is the hollow.Runtime of one cluster.
type Runtime struct {
	config  Config
	images  *images.Store
	kubelet *kubelet
	pulling singleflight.Group
	// life ends with Close.
	life context.Context
	end  context.CancelFunc

	opening sync.Mutex
	host    *sandbox.Host
	machine *machine
	proxy   string

	mu   sync.Mutex
	pods map[types.UID]*pod
	// covered holds the IDs of the images that write coverage data.
	covered map[string]bool
}

// New returns a runtime without images. Close it when its fleet has ended.
func New(config Config) (*Runtime, error) {
	r := &Runtime{
		config: config, images: images.NewStore(filepath.Join(config.Dir, "images")),
		pods: map[types.UID]*pod{}, covered: map[string]bool{},
	}
	r.life, r.end = context.WithCancel(context.Background())
	var err error
	r.kubelet, err = newKubelet(r)
	return r, err
}

// Close ends the requests for logs, commands and ports, and the network.
func (r *Runtime) Close() {
	r.end()
	r.kubelet.close()
	r.opening.Lock()
	defer r.opening.Unlock()
	if r.host != nil {
		r.host.Close()
	}
}

// Load makes the images those that new pods get.
func (r *Runtime) Load(ctx context.Context, list []deployers.Image) error {
	for _, image := range list {
		r.mu.Lock()
		r.covered[image.Digest] = image.Covered
		r.mu.Unlock()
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
		if conn, err = p.sandbox.Dial(ctx, "tcp", address.String()); err == nil {
			return conn, nil
		}
	}
	return nil, err
}

var errNotReal = errors.New("this cluster's nodes are hollow, and run only the containers of images that are pulled or given; " +
	"add --pull, give the image with --image, or use a deployment with real nodes, such as kind")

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

func (r *Runtime) isCovered(image *images.Image) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.covered[image.ID]
}
