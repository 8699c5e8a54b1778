package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/kubetest/kubetest/internal/kube"
)

// member is one etcd server. Only holders of a certificate from etcd's own authority reach it.
type member struct {
	name               string
	clientURL, peerURL string
	// cluster lists all members as NAME=PEER-URL, and joining says that the others already run.
	cluster string
	joining bool

	client  *clientv3.Client
	halt    func()
	leaving atomic.Bool // its end is no death
	stopped sync.Once
}

func (p *Plane) etcdTLS() transport.TLSInfo {
	return transport.TLSInfo{
		CertFile: p.path("pki", "etcd.crt"), KeyFile: p.path("pki", "etcd.key"),
		TrustedCAFile: p.path("pki", "etcd-ca.crt"), ClientCertAuth: true,
	}
}

// startEtcd gives r a voting member: the first of a cluster, or one more beside those of others.
func (p *Plane) startEtcd(ctx context.Context, r *replica, others []*replica) error {
	return retryPortRace(func() error {
		port, err := freePort()
		if err != nil {
			return err
		}
		m := &member{name: r.logName("etcd"), peerURL: fmt.Sprintf("https://%s:%d", loopback, port), joining: len(others) > 0}
		peers := []string{m.name + "=" + m.peerURL}
		for _, other := range others {
			peers = append(peers, other.etcd.name+"="+other.etcd.peerURL)
		}
		m.cluster, r.etcd = strings.Join(peers, ","), m
		if m.joining {
			return p.join(ctx, m, others[0].etcd)
		}
		return p.launchEtcd(ctx, m)
	})
}

func (p *Plane) launchEtcd(ctx context.Context, m *member) error {
	if err := os.RemoveAll(p.path(m.name)); err != nil {
		return err
	}
	if p.config.EtcdBinary != "" {
		return p.execEtcd(ctx, m)
	}
	return p.embedEtcd(ctx, m)
}

func (p *Plane) dialEtcd(m *member) error {
	tls, err := p.etcdTLS().ClientConfig()
	if err != nil {
		return err
	}
	m.client, err = clientv3.New(clientv3.Config{Endpoints: []string{m.clientURL}, TLS: tls, Logger: zap.NewNop()})
	return err
}

// join adds m as a learner first, so that a member which fails to start costs the cluster no quorum.
func (p *Plane) join(ctx context.Context, m, sponsor *member) error {
	added, err := sponsor.client.MemberAddAsLearner(ctx, []string{m.peerURL})
	if err != nil {
		return fmt.Errorf("add the member %s: %w", m.name, err)
	}
	if err = p.launchEtcd(ctx, m); err == nil {
		err = kube.Until(ctx, m.name+" to catch up", func(ctx context.Context) error {
			_, err := sponsor.client.MemberPromote(ctx, added.Member.ID)
			return ignore(err, rpctypes.ErrMemberNotLearner)
		})
	}
	if err != nil {
		undo, cancel := context.WithTimeout(p.life, undoTime)
		defer cancel()
		m.leaving.Store(true)
		defer m.stop()
		return errors.Join(err, sponsor.expel(undo, added.Member.ID))
	}
	return nil
}

// leave takes m out of its cluster and then stops it: of two members, both must be up to agree on that.
func (m *member) leave(ctx context.Context, heir *member) error {
	var id uint64
	err := kube.Until(ctx, m.name+" to hand over its leadership", func(ctx context.Context) error {
		own, err := m.client.Status(ctx, m.clientURL)
		if err != nil {
			return err
		}
		if id = own.Header.MemberId; own.Leader != id {
			return nil
		}
		next, err := heir.client.Status(ctx, heir.clientURL)
		if err == nil {
			_, err = m.client.MoveLeader(ctx, next.Header.MemberId)
		}
		return err
	})
	if err != nil {
		return err
	}
	m.leaving.Store(true)
	if err := heir.expel(ctx, id); err != nil {
		return err
	}
	m.stop()
	return nil
}

func (m *member) expel(ctx context.Context, id uint64) error {
	return kube.Until(ctx, "the removal of an etcd member", func(ctx context.Context) error {
		_, err := m.client.MemberRemove(ctx, id)
		return ignore(err, rpctypes.ErrMemberNotFound)
	})
}

func (m *member) stop() {
	m.stopped.Do(func() {
		m.leaving.Store(true)
		if m.client != nil {
			_ = m.client.Close()
		}
		if m.halt != nil {
			m.halt()
		}
	})
}

func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
