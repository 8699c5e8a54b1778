package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/signals/proc"
)

// KeeperRole is the process that looks after a spare or a leased cluster while no run does.
// Its arguments are the ledger, and the cluster's name and ID.
const KeeperRole = "cluster-keeper"

const keeperPoll = time.Second

func needsKeeper(record ledger.Record) bool { return record.Spare != nil || record.Ref.Lease != nil }

func keeperTag(record ledger.Record) string { return record.Ref.ID + "/keeper" }

func (c *Handle) postKeeper(ctx context.Context) error {
	if !needsKeeper(c.entry.Record) {
		return nil
	}
	if err := c.dismissKeeper(ctx); err != nil {
		return err
	}
	home := c.manager.Environment.Ledger
	command := proc.Self(KeeperRole, home.Home, c.name, c.entry.Ref.ID)
	command.Owner = keeperTag(c.entry.Record)
	if _, err := proc.Start(command, home.LogPath(c.name, KeeperRole)); err != nil {
		return fmt.Errorf("start the process that looks after it: %w", err)
	}
	return nil
}

func (c *Handle) dismissKeeper(ctx context.Context) error {
	if !needsKeeper(c.entry.Record) {
		return nil
	}
	return proc.Reap(ctx, keeperTag(c.entry.Record))
}

// Keep renews a kept cluster's lease, if it has one, and calls expire once its time is over.
// It returns when the cluster needs nothing more.
func (e Environment) Keep(ctx context.Context, name, id string, expire func(context.Context) error) error {
	var renewed time.Time
	return wait.PollUntilContextCancel(ctx, keeperPoll, true, func(ctx context.Context) (bool, error) {
		record, err := e.Ledger.Read(name)
		if err != nil || record.Ref.ID != id || !needsKeeper(record) || e.State(ctx, record) == Leaked {
			return true, nil
		}
		if record.Expired(time.Now()) && !e.Ledger.InUse(name) {
			return false, expire(ctx)
		}
		lease := record.Ref.Lease
		if lease == nil || time.Since(renewed) < cmp.Or(lease.Heartbeat, defaultHeartbeat) {
			return false, nil
		}
		renewed = time.Now()
		if err := e.renew(ctx, record); errors.Is(err, deployers.ErrLeaseLost) {
			return true, err
		}
		return false, nil // other failures pass
	})
}

func (e Environment) renew(ctx context.Context, record ledger.Record) error {
	deployer, err := e.DeployerOf(record)
	if err != nil {
		return err
	}
	leaser, ok := deployers.As[deployers.Leaser](deployer.New(e.SilentHost()), record.Ref)
	if !ok {
		return errors.ErrUnsupported
	}
	ctx, cancel := context.WithTimeout(ctx, leaseCallTime)
	defer cancel()
	return leaser.Renew(ctx, *record.Ref.Lease)
}
