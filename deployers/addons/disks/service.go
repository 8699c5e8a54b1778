package disks

import (
	"context"
	"log/slog"
	"os"
	"sync"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/addons/disks/internal/driver"
	"github.com/kubetest/kubetest/deployers/addons/disks/internal/sidecar"
	"github.com/kubetest/kubetest/deployers/addons/internal/daemon"
	"github.com/kubetest/kubetest/deployers/internal/kube"
)

func service() daemon.Daemon[deployers.Ref] {
	return daemon.Daemon[deployers.Ref]{Name: name, Main: serve}
}

// serve runs the provisioner, the attacher and each real node's driver.
func serve(ctx context.Context, ref deployers.Ref, ready func() error) error {
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	client, err := kube.Client(ref.Kubeconfig())
	if err != nil {
		return err
	}
	nodes, err := realNodes(ctx, os.Environ(), ref)
	if err != nil {
		return err
	}
	if err := ready(); err != nil {
		return err
	}
	var drivers sync.WaitGroup
	defer drivers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, node := range nodes {
		drivers.Go(func() { driver.Serve(ctx, log, node, driver.Socket, storeOf(ref)) })
	}
	return sidecar.Controller{Client: client, Disks: storeOf(ref), Log: log}.Run(ctx)
}
