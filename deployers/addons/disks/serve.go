package disks

import (
	"context"
	"os"
	"sync"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/addons/disks/internal/driver"
	"github.com/kubetest/kubetest/deployers/addons/disks/internal/sidecar"
	"github.com/kubetest/kubetest/deployers/internal/daemon"
	"github.com/kubetest/kubetest/internal/kube"
)

func daemonOf(ref deployers.Ref) daemon.Daemon { return daemon.Daemon{Ref: ref, Role: name} }

// serve runs the provisioner, the attacher and each real node's driver.
func serve(ctx context.Context, self *daemon.Self, _ struct{}) error {
	ref := self.Ref
	client, err := kube.Client(ref.Kubeconfig())
	if err != nil {
		return err
	}
	nodes, err := realNodes(ctx, os.Environ(), ref)
	if err != nil {
		return err
	}
	self.Started(nil)
	var drivers sync.WaitGroup
	defer drivers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, node := range nodes {
		drivers.Go(func() { driver.Serve(ctx, self.Log, node, driver.Socket, storeOf(ref)) })
	}
	return sidecar.Controller{Client: client, Disks: storeOf(ref), Log: self.Log}.Run(ctx)
}
