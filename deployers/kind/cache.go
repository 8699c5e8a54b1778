package kind

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
	"github.com/kubetest/kubetest/deployers/internal/noderelay"
	"github.com/kubetest/kubetest/internal/pull"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	cacheRole = "registry-cache"
	// cacheAddress is where each node has the cache, on its own loopback.
	cacheAddress = "127.0.0.1:10998"
	// hostsPatch is kind's own advice for registries. It saves a restart of containerd under kubeadm.
	hostsPatch = "[plugins.\"io.containerd.grpc.v1.cri\".registry]\n  config_path = \"/etc/containerd/certs.d\"\n"
)

type cacheSettings struct {
	CacheDir string
	Nodes    []string
}

func cacheOf(ref deployers.Ref) daemon.Daemon { return daemon.Daemon{Ref: ref, Role: cacheRole} }

// pullThroughCache has the nodes ask the cache that all clusters share before they ask a registry. With a mirror they ask
// nothing else. Without one the cache is only a help, so nodes whose own settings leave no room for it do without.
func (d deployer) pullThroughCache(
	ctx context.Context, engine kindnode.Engine, ref deployers.Ref, nodes []kindnode.Node, dir string,
) error {
	mode := "prefer"
	if ref.Options[optionMirror] != "" {
		mode = "only"
	}
	err := onEach(ctx, nodes, func(ctx context.Context, node kindnode.Node) error {
		return proc.Run(ctx, d.onNode(engine, node.Name, "mirror.sh", "--cache", cacheAddress, mode))
	})
	if err != nil {
		return err
	}
	return daemon.Start(ctx, d.host, cacheOf(ref), cacheSettings{cmp.Or(dir, cacheOf(ref).Dir()), names(nodes)})
}

// serveCache is the daemon. It opens no port on this machine: it serves each node through an exec of the engine.
func serveCache(ctx context.Context, self *daemon.Self, settings cacheSettings) error {
	engine, err := kindnode.Open(ctx, self.Ref, os.Environ())
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler:           pull.Puller{CacheDir: settings.CacheDir, Mirror: self.Ref.Options[optionMirror], Log: self.Notices()},
		ReadHeaderTimeout: time.Minute,
	}
	defer server.Close()
	var relays sync.WaitGroup
	defer relays.Wait()
	for _, node := range settings.Nodes {
		listener := noderelay.NewListener()
		go func() { _ = server.Serve(listener) }()
		relays.Go(func() {
			for ctx.Err() == nil { // the node may restart
				if err := listener.Run(ctx, engine.Exec(node, noderelay.Args(cacheAddress)...)); err != nil {
					self.Log.Debug(fmt.Sprintf("the relay in %s has ended: %v", node, err))
				}
				select {
				case <-ctx.Done():
				case <-time.After(time.Second):
				}
			}
		})
	}
	self.Started(nil)
	<-ctx.Done()
	return nil
}
