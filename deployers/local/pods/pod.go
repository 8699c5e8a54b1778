package pods

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kubetest/kubetest/deployers/local/hollow"
	"github.com/kubetest/kubetest/deployers/local/network"
	"github.com/kubetest/kubetest/deployers/local/pods/images"
	"github.com/kubetest/kubetest/deployers/local/pods/sandbox"
	"github.com/kubetest/kubetest/deployers/local/pods/volumes"
)

// What a sandbox's directory holds, beside the volumes.
const (
	etcDir      = sandbox.Memory + "/etc"
	sharedDir   = sandbox.Memory + "/shm"
	messagesDir = sandbox.Memory + "/messages"
)

// pod is a hollow.Sandbox.
type pod struct {
	runtime *Runtime
	object  *corev1.Pod
	node    *corev1.Node
	address netip.Addr
	// apiServer is the Service "kubernetes".
	apiServer  *corev1.Service
	machine    *machine
	sandbox    *sandbox.Sandbox
	closePorts func() error
	volumes    *volumes.Set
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
	if err := p.startSandbox(ctx); err != nil {
		return fmt.Errorf("failed to create pod sandbox: %w", err)
	}
	if err := p.writeFiles(); err != nil {
		return err
	}
	p.volumes = volumes.New(volumes.Config{
		Client: config.Client, Log: config.Log.With("pod", p.object.Namespace+"/"+p.object.Name),
		Sandbox: p.sandbox, Node: p.node, Class: p.volumeClass(), Group: p.volumeGroup(), OpenClaim: p.machine.claims.open,
	}, p.object)
	return p.volumes.Fill(ctx, mounts)
}

func (p *pod) startSandbox(ctx context.Context) (err error) {
	if p.address, err = netip.ParseAddr(p.object.Status.PodIP); err != nil {
		return err
	}
	if p.machine, err = p.runtime.open(); err != nil {
		return err
	}
	config := sandbox.Config{
		Dir: filepath.Join(p.runtime.config.Dir, string(p.object.UID)), Hostname: network.Hostname(p.object), Sysctls: map[string]string{},
	}
	if !p.object.Spec.HostNetwork {
		config.Address, config.Gateway = p.address, hollow.GatewayOf(p.address)
	}
	for _, sysctl := range p.security().Sysctls {
		config.Sysctls[sysctl.Name] = sysctl.Value
	}
	if p.sandbox, err = p.machine.Start(ctx, config); err != nil {
		return err
	}
	closePorts, err := p.machine.network.OpenHostPorts(ctx, p.object)
	if err == nil {
		p.closePorts = closePorts
	}
	return err
}

func (p *pod) security() *corev1.PodSecurityContext {
	return cmp.Or(p.object.Spec.SecurityContext, &corev1.PodSecurityContext{})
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

// writeFiles makes what a kubelet adds to every container.
func (p *pod) writeFiles() (err error) {
	for _, dir := range []string{etcDir, sharedDir, messagesDir} {
		err = errors.Join(err, os.Mkdir(p.path(dir), 0o755))
	}
	return errors.Join(err, os.Chmod(p.path(sharedDir), 0o777|os.ModeSticky),
		os.WriteFile(p.path(etcDir, "hosts"), []byte(network.Hosts(p.object)), 0o644),
		os.WriteFile(p.path(etcDir, "hostname"), []byte(network.Hostname(p.object)+"\n"), 0o644),
		os.WriteFile(p.path(etcDir, "resolv.conf"), []byte(p.runtime.config.Network.ResolvConf(p.object)), 0o644))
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
	if p.closePorts != nil {
		err = errors.Join(err, p.closePorts())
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
