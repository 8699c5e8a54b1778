package kubemark

import (
	"context"
	"errors"
	"sync"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/deployers/local/hollow"
	"github.com/kubetest/kubetest/internal/kube"
)

const daemonRole = "kubemark"

// settings is what a daemon or a pod is told.
type settings struct {
	Nodes hollow.Config `json:"nodes"`
	Count int           `json:"count"`
	// Upstream is the path of the kubemark binary, if that is the runtime.
	Upstream string `json:"upstream,omitempty"`
}

func (l layout) startDaemon(ctx context.Context, host deployers.Host, want deployers.Spec) error {
	s := settings{Nodes: l.nodes, Count: l.count}
	s.Nodes.Simulate = want.Simulate
	if l.upstream {
		if s.Upstream = want.Binaries[upstreamBinary]; s.Upstream == "" {
			return errors.New("no binary was given for " + upstreamBinary)
		}
	}
	return daemon.Start(ctx, host, l.daemon(), s)
}

// serve is the daemon that holds the hollow nodes on this machine.
func serve(ctx context.Context, self *daemon.Self, s settings) error {
	client, err := kube.Client(self.Ref.Kubeconfig())
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	life, end := context.WithCancelCause(ctx)
	defer end(nil)

	self.Doing("registering the hollow nodes")
	var abilities deployers.Resizer
	if s.Upstream != "" {
		abilities = &kubelets{self: self, settings: s, client: client, life: life, running: &running}
		err = abilities.Resize(life, self.Ref, s.Count)
	} else {
		fleet := hollow.New(client, s.Nodes, self.Log)
		abilities = builtin{hollow.Abilities{Fleet: fleet}, client}
		running.Go(func() { end(fleet.Run(life, s.Count)) })
		err = fleet.Wait(life, s.Count, self.Doing)
	}
	if err != nil {
		return err
	}
	self.Started(deployers.Handler(self.Ref, deployers.Cluster{}, abilities))
	if <-life.Done(); ctx.Err() != nil {
		return errors.New("the hollow nodes' daemon was told to stop by a signal")
	}
	return context.Cause(life)
}
