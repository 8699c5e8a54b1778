package local

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/deployers/local/controlplane"
	"github.com/kubetest/kubetest/deployers/local/hollow"
	"github.com/kubetest/kubetest/deployers/local/pods"
	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/internal/kube"
)

// settings is what Up hands the daemon.
type settings struct {
	Plane controlplane.Config
	Nodes hollow.Config
	Count int
	// PodsChecked says that the preflight found that pods can run.
	PodsChecked bool
}

// serve is the daemon. When a component of a running cluster dies it reports
// that and keeps the rest, for cleanup code and for whoever investigates.
func serve(ctx context.Context, self *daemon.Self, s settings) error {
	syscall.Umask(0o022)                  // other users of containers read what it writes for them; its own directory is private
	for number := range hollow.MaxNodes { // since the cluster can grow, and the API server reads its tokens once
		s.Plane.Kubelets = append(s.Plane.Kubelets, s.Nodes.Name(number))
	}
	plane, err := controlplane.New(s.Plane)
	if err != nil {
		return err
	}
	defer plane.Close()
	client := plane.Client()
	c := &cluster{podsChecked: s.PodsChecked, plane: plane, client: client, fleet: hollow.New(client, s.Nodes, self.Log)}
	if err := c.addRuntime(ctx, self, s); err != nil {
		return err
	}
	defer c.runtime.Close()

	var running sync.WaitGroup
	defer running.Wait()
	life, end := context.WithCancelCause(ctx)
	defer end(nil)
	running.Go(func() { end(c.fleet.Run(life, s.Count)) })
	running.Go(func() {
		select {
		case <-plane.Done():
			self.Fail(plane.Err())
		case <-life.Done():
		}
	})

	if err := c.start(life, self, s.Count); err != nil {
		return err
	}
	self.Started(deployers.Handler(self.Ref, deployers.Cluster{}, c.providers()...))
	if <-life.Done(); ctx.Err() != nil {
		return errors.New("the cluster's daemon was told to stop by a signal")
	}
	return context.Cause(life)
}

// cluster is what the daemon holds.
type cluster struct {
	plane   *controlplane.Plane
	fleet   *hollow.Fleet
	client  kubernetes.Interface
	runtime *pods.Runtime
	notices *slog.Logger

	podsChecked bool
}

// providers have the abilities that the deployer forwards to the daemon.
func (c *cluster) providers() []any {
	return []any{c, hollow.Abilities{Fleet: c.fleet}}
}

// start checks the controllers and the nodes while the API server is still on its way to being ready.
func (c *cluster) start(ctx context.Context, self *daemon.Self, nodes int) error {
	self.Doing("starting etcd and the API server")
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error {
		if err := c.plane.Start(ctx); err != nil {
			return err
		}
		self.Doing("waiting for the controller manager, the nodes and the scheduler")
		kubeconfig, err := os.ReadFile(c.plane.Kubeconfig())
		if err == nil {
			err = atomicfile.Write(self.Ref.Kubeconfig(), kubeconfig, 0o600)
		}
		if err != nil {
			return err
		}
		return kube.Until(ctx, "the Service kubernetes", func(ctx context.Context) error {
			_, err := c.client.CoreV1().Services(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
			return err
		})
	})
	both.Go(func() error {
		if err := c.plane.WaitServiceAccount(ctx); err != nil || nodes == 0 {
			return err
		}
		if err := c.fleet.Wait(ctx, nodes, self.Doing); err != nil {
			return err
		}
		return c.plane.WaitSchedulable(ctx)
	})
	return both.Wait()
}
