package controlplane

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kubetest/kubetest/internal/kube"
)

// Upgrade restarts the components from other binaries, over the same etcd data: each replica's API
// server in turn, then the others. It returns the version that the API server then reports.
func (p *Plane) Upgrade(ctx context.Context, binaries map[string]string) (version string, err error) {
	err = p.change(ctx, func(ctx context.Context) error {
		if err := p.checkUpgrade(binaries); err != nil {
			return err
		}
		for _, r := range p.replicas {
			if err := p.upgradeAPIServer(ctx, r, binaries[APIServer]); err != nil {
				return fmt.Errorf("upgrade %s on %s: %w", APIServer, r.Name, err)
			}
		}
		err := kube.Until(ctx, "the API server's version", func(ctx context.Context) error {
			info, err := p.client.Discovery().ServerVersionWithContext(ctx)
			if err == nil {
				version = info.GitVersion
			}
			return err
		})
		for _, name := range []string{ControllerManager, Scheduler} {
			if err != nil || p.controllers[name] == nil {
				continue
			}
			p.stopController(name)
			p.config.Binaries[name] = binaries[name]
			p.startController(name)
			if err = p.WaitWorking(ctx, name); err != nil {
				err = fmt.Errorf("upgrade %s: %w", name, err)
			}
		}
		return err
	})
	return version, err
}

func (p *Plane) checkUpgrade(binaries map[string]string) error {
	for _, name := range p.config.Components {
		stopped := p.controllers[name] == nil
		if name == APIServer {
			stopped = slices.ContainsFunc(p.replicas, func(r *replica) bool { return r.api == nil })
		}
		switch {
		case stopped:
			return fmt.Errorf("%s is stopped; start it before the upgrade", name)
		case binaries[name] == "":
			return fmt.Errorf("no binary was given for %s", name)
		}
	}
	return nil
}

// upgradeAPIServer goes back to the old binary, as kubeadm does, when the new one does not start.
func (p *Plane) upgradeAPIServer(ctx context.Context, r *replica, binary string) error {
	old := r.api.binary
	p.stopAPIServer(r)
	p.config.Binaries[APIServer] = binary
	err := p.startAPIServer(ctx, r)
	if err != nil {
		undo, cancel := context.WithTimeout(p.life, undoTime)
		defer cancel()
		p.config.Binaries[APIServer] = old
		return errors.Join(err, p.startAPIServer(undo, r))
	}
	return nil
}
