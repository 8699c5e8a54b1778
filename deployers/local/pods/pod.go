package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kubetest/kubetest/deployers/internal/relay"
	"github.com/kubetest/kubetest/deployers/local/hollow"
	"github.com/kubetest/kubetest/deployers/local/pods/images"
	"github.com/kubetest/kubetest/deployers/local/pods/sandbox"
	"github.com/kubetest/kubetest/deployers/local/pods/volumes"
)

// What a sandbox's directory holds.
const (
	volumesDir  = "volumes"
	etcDir      = "etc"
	sharedDir   = "shm"
	messagesDir = "messages"
)

// pod is a hollow.Sandbox.
type pod struct {
	runtime *Runtime
	object  *corev1.Pod
	node    *corev1.Node
	address netip.Addr
	// apiServer is the Service "kubernetes".
	apiServer *corev1.Service
	sandbox   *sandbox.Sandbox
	volumes   *volumes.Set
	// images holds what each name meant when the pod first needed it.
	images  map[string]*images.Image
	stopped atomic.Bool

	mu   sync.Mutex
	runs map[runKey]*container
}

type runKey struct {
	container string
	restarts  int32
}

// NewSandbox implements hollow.Runtime.
func (r *Runtime) NewSandbox(ctx context.Context, object *corev1.Pod, node *corev1.Node) (hollow.Sandbox, error) {
	p := &pod{runtime: r, object: object, node: node, images: map[string]*images.Image{}, runs: map[runKey]*container{}}
	if err := p.setUp(ctx); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pods[object.UID] = p
	return p, nil
}

func (p *pod) setUp(ctx context.Context) (err error) {
	var mounts []corev1.VolumeMount
	for _, c := range slices.Concat(p.object.Spec.InitContainers, p.object.Spec.Containers) {
		if p.image(c.Image) != nil {
			mounts = append(mounts, c.VolumeMounts...)
		}
	}
	if err := volumes.Check(p.object, mounts); err != nil {
		return err
	}
	config := p.runtime.config
	if p.apiServer, err = config.Client.CoreV1().Services(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{}); err != nil {
		return err
	}
	gateway, err := netip.ParseAddr(p.apiServer.Spec.ClusterIP)
	if err != nil {
		return err
	}
	if p.address, err = netip.ParseAddr(p.object.Status.PodIP); err != nil {
		return err
	}
	dir := filepath.Join(config.Dir, "sandbox")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	p.sandbox, err = sandbox.Start(ctx, sandbox.Config{
		Dir: dir, Hostname: p.hostname(), Address: p.address, Gateway: netip.AddrPortFrom(gateway, uint16(p.apiServer.Spec.Ports[0].Port)),
	})
	if err != nil {
		return fmt.Errorf("failed to create pod sandbox: %w", err)
	}
	go forward(p.sandbox.Gateway, config.APIServer)
	if err := p.writeFiles(); err != nil {
		return err
	}
	log := config.Log.With("pod", p.object.Namespace+"/"+p.object.Name)
	p.volumes = volumes.New(config.Client, log, p.path(volumesDir), p.object, p.node, p.volumeClass())
	return p.volumes.Fill(ctx, mounts)
}

// forward joins each connection to one with address, until the listener is closed.
func forward(listener net.Listener, address string) {
	for {
		client, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors for now
			continue
		}
		go func() {
			defer client.Close()
			if server, err := net.Dial("tcp", address); err == nil {
				relay.Join(client, server)
			}
		}()
	}
}

func (p *pod) image(name string) *images.Image {
	if p.images[name] == nil {
		if image := p.runtime.images.Acquire(name); image != nil {
			p.images[name] = image
		}
	}
	return p.images[name]
}

func (p *pod) path(elements ...string) string {
	return filepath.Join(p.sandbox.Dir(), filepath.Join(elements...))
}

func (p *pod) hostname() string {
	if p.object.Spec.HostNetwork {
		return p.object.Spec.NodeName
	}
	if override := p.object.Spec.HostnameOverride; override != nil {
		return *override
	}
	name := cmp.Or(p.object.Spec.Hostname, p.object.Name)
	return strings.TrimRight(name[:min(len(name), validation.DNS1123LabelMaxLength)], "-.")
}

// writeFiles makes what a kubelet adds to every container. There is no name server, so /etc/hosts has the API server's names.
func (p *pod) writeFiles() (err error) {
	hosts := fmt.Sprintf("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n%s\t%s\n", p.address, p.hostname())
	hosts += p.apiServer.Spec.ClusterIP + "\tkubernetes.default.svc.cluster.local kubernetes.default.svc kubernetes.default\n"
	for _, alias := range p.object.Spec.HostAliases {
		hosts += alias.IP + "\t" + strings.Join(alias.Hostnames, "\t") + "\n"
	}
	for _, dir := range []string{etcDir, sharedDir, messagesDir} {
		err = errors.Join(err, os.Mkdir(p.path(dir), 0o755))
	}
	return errors.Join(err,
		os.WriteFile(p.path(etcDir, "hosts"), []byte(hosts), 0o644),
		os.WriteFile(p.path(etcDir, "hostname"), []byte(p.hostname()+"\n"), 0o644),
		os.WriteFile(p.path(etcDir, "resolv.conf"), fmt.Appendf(nil, "search %s.svc.cluster.local svc.cluster.local cluster.local\n", p.object.Namespace), 0o644))
}

// Update implements hollow.Sandbox.
func (p *pod) Update(_ context.Context, object *corev1.Pod) error {
	p.object = object
	p.volumes.Update(object)
	return nil
}

// ImageID implements hollow.Sandbox.
func (p *pod) ImageID(name string) string {
	if image := p.image(name); image != nil {
		return image.ID
	}
	return ""
}

// Stop implements hollow.Sandbox.
func (p *pod) Stop() (err error) {
	if p.stopped.Swap(true) {
		return nil
	}
	if p.volumes != nil {
		p.volumes.Close()
	}
	if p.sandbox != nil {
		err = p.sandbox.Close()
	}
	for _, image := range p.images {
		err = errors.Join(err, p.runtime.images.Release(image))
	}
	return err
}

// Close implements hollow.Sandbox.
func (p *pod) Close() error {
	p.runtime.mu.Lock()
	delete(p.runtime.pods, p.object.UID)
	p.runtime.mu.Unlock()
	return p.Stop()
}

// run returns a container as it ran after so many restarts, or nil. The last three runs are kept.
func (p *pod) run(name string, restarts int32) *container {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.runs[runKey{name, restarts}]
}

func (p *pod) keep(c *container, restarts int32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.runs[runKey{c.spec.Name, restarts}] = c
	delete(p.runs, runKey{c.spec.Name, restarts - 3})
}
