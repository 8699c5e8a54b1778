// Package controlplane runs a real Kubernetes control plane on loopback: etcd
// inside the calling process, and the other components as its children.
package controlplane

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers/internal/pki"
	"github.com/kubetest/kubetest/internal/kube"
)

// The components, by the names of their binaries.
const (
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
)

// Config describes a control plane.
type Config struct {
	// Name names the cluster and the context in the kubeconfig.
	Name string
	// Dir holds credentials and data. LogDir gets one file per component. Both are created.
	Dir, LogDir string
	// CacheDir, if set, keeps a prepared store from one start to the next.
	CacheDir string
	// Binaries holds the path of each component.
	Binaries map[string]string
	// Components are those to run. The API server always runs.
	Components []string
	// Flags override ours, except that a file of credentials or a list of admission plugins adds to ours.
	Flags map[string][]string
	// DisabledControllers are left out of the controller manager.
	DisabledControllers []string
	// Audit has each API server write an audit log into LogDir, by AuditPolicy if that names a file.
	Audit       bool
	AuditPolicy string
	// Kubelets names the nodes that Client can speak as.
	Kubelets []string `json:"-"`
	// EtcdBinary, if set, runs in place of the embedded etcd.
	EtcdBinary string
	// NodeGrace, if not zero, is how long a node may be silent, for nodes that are slower than a kubelet.
	NodeGrace time.Duration
	// Nodes is the size of cluster to prepare for.
	Nodes int
	// ReadyTime, if not zero, is how long each component may take to become ready.
	ReadyTime time.Duration
	// Zone is where the first replica claims to be.
	Zone string
}

// Plane is a control plane. Its methods are safe for concurrent use.
type Plane struct {
	config        Config
	ca            *pki.Authority
	token         string // kubetest's own
	client        kubernetes.Interface
	joined        flags // see joinFiles
	schedulerName string
	endpoint      *endpoint
	egress        *egress

	// life ends when a component dies or the plane is closed.
	life    context.Context
	fail    context.CancelCauseFunc
	closing chan struct{}
	running sync.WaitGroup

	mu          sync.Mutex // held throughout each change
	replicas    []*replica
	everAdded   int
	hasRoles    bool // etcd holds the default roles and the administrator's binding
	controllers map[string]*process
}

// New prepares a control plane and writes its kubeconfig. Call Close when done with it.
func New(config Config) (*Plane, error) {
	config.Binaries = maps.Clone(config.Binaries)
	p := &Plane{config: config, token: rand.Text(), closing: make(chan struct{}), controllers: map[string]*process{}}
	p.life, p.fail = context.WithCancelCause(context.Background())
	err := errors.Join(os.MkdirAll(p.path("pki"), 0o700), os.MkdirAll(config.LogDir, 0o700))
	if err != nil {
		return nil, err
	}
	if p.endpoint, err = newEndpoint(); err != nil {
		return nil, err
	}
	if err := p.prepare(); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Plane) prepare() error {
	if err := p.writeCredentials(); err != nil {
		return err
	}
	serving, err := tls.LoadX509KeyPair(p.path("pki", "apiserver.crt"), p.path("pki", "apiserver.key"))
	if err != nil {
		return err
	}
	if p.joined, err = p.joinFiles(); err != nil {
		return err
	}
	if p.client, err = kube.ClientForNodes(p.EarlyKubeconfig(), p.kubeletToken); err != nil {
		return err
	}
	if p.egress, err = newEgress(serving); err != nil {
		return err
	}
	return p.writeSettings()
}

// Kubeconfig returns the path of the administrator's kubeconfig. Its address
// stays the same whatever is stopped, started, added or removed.
func (p *Plane) Kubeconfig() string { return p.path("kubeconfig") }

// EarlyKubeconfig is Kubeconfig for a client that retries: it reaches an API
// server that answers but is not yet ready, which is more than a second sooner.
func (p *Plane) EarlyKubeconfig() string { return p.path("early.kubeconfig") }

// Client is a client of EarlyKubeconfig, which kube.AsNode turns into one of the Kubelets.
func (p *Plane) Client() kubernetes.Interface { return p.client }

// Start starts the components and returns when the API server is ready. It may
// be called once. The plane outlives ctx.
func (p *Plane) Start(ctx context.Context) error {
	return p.change(ctx, func(ctx context.Context) error {
		first := p.newReplica(p.config.Zone)
		if err := p.startEtcd(ctx, first, nil); err != nil {
			return err
		}
		p.replicas = append(p.replicas, first)
		prepared, err := p.loadPrepared(ctx, first.etcd.client)
		if err != nil {
			return err
		}
		p.hasRoles = prepared
		if err := p.launchAPIServer(ctx, first); err != nil {
			return err
		}
		// The API server now idles for a second before it installs its roles: the others load meanwhile.
		for _, name := range []string{ControllerManager, Scheduler} {
			if slices.Contains(p.config.Components, name) {
				p.startController(name)
			}
		}
		if err := p.admitAPIServer(ctx, first); err != nil {
			return err
		}
		if !prepared {
			_ = p.savePrepared(ctx, first.etcd.client) // without it, the next start is only slower
		}
		if p.runs("garbage-collector-controller", "garbagecollector") {
			return p.followDefinitions()
		}
		return nil
	})
}

// StopComponent stops a component on every replica. Its data stays.
func (p *Plane) StopComponent(ctx context.Context, name string) error {
	return p.change(ctx, func(context.Context) error {
		if err := p.checkComponent(name); err != nil {
			return err
		}
		if name == APIServer {
			for _, r := range p.replicas {
				p.stopAPIServer(r)
			}
			return nil
		}
		p.stopController(name)
		return nil
	})
}

// StartComponent undoes StopComponent, and returns when the component is seen to do its work.
func (p *Plane) StartComponent(ctx context.Context, name string) error {
	return p.change(ctx, func(ctx context.Context) error {
		if err := p.checkComponent(name); err != nil {
			return err
		}
		if name != APIServer {
			p.startController(name)
			return p.WaitWorking(ctx, name)
		}
		return p.endOutage(ctx)
	})
}

// endOutage starts the API servers, and the controller manager afresh, as a lost election would make it.
// One that lived through the outage would take the nodes for dead, since none could send a heartbeat.
func (p *Plane) endOutage(ctx context.Context) error {
	restart := p.controllers[ControllerManager] != nil && !slices.ContainsFunc(p.replicas, func(r *replica) bool { return r.api != nil })
	if restart {
		p.stopController(ControllerManager)
	}
	for _, r := range p.replicas {
		if err := p.startAPIServer(ctx, r); err != nil {
			return err
		}
	}
	if !restart {
		return nil
	}
	p.startController(ControllerManager)
	return p.WaitWorking(ctx, ControllerManager)
}

func (p *Plane) checkComponent(name string) error {
	if name != APIServer && !slices.Contains(p.config.Components, name) {
		return fmt.Errorf("this control plane has no component %q; it has: %s", name, strings.Join(p.config.Components, ", "))
	}
	return nil
}

// Done is closed when a component has died, or the plane is closed.
func (p *Plane) Done() <-chan struct{} { return p.life.Done() }

// Err says why Done is closed: for a death, with the end of the component's log.
func (p *Plane) Err() error { return context.Cause(p.life) }

// Close kills the components and returns when they are gone. It is repeatable.
func (p *Plane) Close() {
	p.fail(errors.New("the control plane is closed"))
	p.mu.Lock()
	defer p.mu.Unlock()
	select {
	case <-p.closing:
		return
	default:
		close(p.closing)
	}
	for _, controller := range p.controllers {
		controller.stop()
	}
	for _, r := range p.replicas {
		p.stopAPIServer(r)
		r.etcd.stop()
	}
	p.endpoint.close()
	p.egress.close()
	p.running.Wait()
}

// change runs one change at a time.
func (p *Plane) change(ctx context.Context, do func(context.Context) error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.whileAlive(ctx, do)
}

// whileAlive cuts do short when a component dies.
func (p *Plane) whileAlive(ctx context.Context, do func(context.Context) error) error {
	if err := p.Err(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.life, cancel)()
	err := do(ctx)
	if err != nil && p.Err() != nil && !errors.Is(err, p.Err()) {
		return p.Err()
	}
	return err
}

func (p *Plane) path(elements ...string) string {
	return filepath.Join(append([]string{p.config.Dir}, elements...)...)
}
