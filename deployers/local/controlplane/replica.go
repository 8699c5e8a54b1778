package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/kubetest/kubetest/deployers/control"
)

// undoTime bounds the removal of an etcd member whose replica did not come up.
const undoTime = time.Minute

// replica is an etcd member and the API server that stores in it.
type replica struct {
	control.Replica
	number int // from 0, never reused
	etcd   *member
	api    *apiServer // nil while stopped
}

func (p *Plane) newReplica(zone string) *replica {
	r := &replica{Replica: control.Replica{Name: fmt.Sprintf("control-plane-%d", p.everAdded), Zone: zone}, number: p.everAdded}
	p.everAdded++
	return r
}

func (r *replica) logName(component string) string {
	if r.number == 0 {
		return component
	}
	return fmt.Sprintf("%s-%d", component, r.number)
}

// Replicas lists the replicas, oldest first.
func (p *Plane) Replicas() []control.Replica {
	p.mu.Lock()
	defer p.mu.Unlock()
	var list []control.Replica
	for _, r := range p.replicas {
		list = append(list, r.Replica)
	}
	return list
}

// AddReplica returns when one more etcd member votes and its API server takes
// requests from the endpoint. An empty zone is the first replica's.
func (p *Plane) AddReplica(ctx context.Context, zone string) (added control.Replica, err error) {
	err = p.change(ctx, func(ctx context.Context) error {
		r := p.newReplica(cmp.Or(zone, p.replicas[0].Zone))
		if err := p.startEtcd(ctx, r, p.replicas); err != nil {
			return err
		}
		p.replicas = append(p.replicas, r)
		if err := p.startAPIServer(ctx, r); err != nil {
			undo, cancel := context.WithTimeout(p.life, undoTime)
			defer cancel()
			return errors.Join(err, p.remove(undo, r))
		}
		added = r.Replica
		return nil
	})
	return added, err
}

// RemoveReplica removes any replica but the only one.
func (p *Plane) RemoveReplica(ctx context.Context, name string) error {
	return p.change(ctx, func(ctx context.Context) error {
		at := slices.IndexFunc(p.replicas, func(r *replica) bool { return r.Name == name })
		switch {
		case at < 0:
			return fmt.Errorf("there is no control-plane replica %q", name)
		case len(p.replicas) == 1:
			return fmt.Errorf("%s is the only control-plane replica; add another first", name)
		}
		return p.remove(ctx, p.replicas[at])
	})
}

func (p *Plane) remove(ctx context.Context, r *replica) error {
	others := slices.DeleteFunc(slices.Clone(p.replicas), func(other *replica) bool { return other == r })
	p.stopAPIServer(r)
	if err := r.etcd.leave(ctx, others[0].etcd); err != nil {
		return err
	}
	p.replicas = others
	return os.RemoveAll(p.path(r.logName("etcd")))
}
