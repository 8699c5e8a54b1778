package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/kubetest/kubetest/internal/kube"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	etcdQuota = 8 << 30
	// progressInterval keeps the API server's caches of quiet resources current.
	progressInterval = 5 * time.Second
)

// embedEtcd runs m in this process. We serve its gRPC API ourselves, on a port
// that cannot be lost to a race, and without the HTTP multiplexer that slows it.
func (p *Plane) embedEtcd(ctx context.Context, m *member) error {
	tls, err := p.etcdTLS().ServerConfig()
	if err != nil {
		return err
	}
	listener, err := listen()
	if err != nil {
		return err
	}
	m.clientURL = "https://" + listener.Addr().String()
	etcd, err := embed.StartEtcd(p.etcdConfig(m))
	if err != nil {
		return errors.Join(fmt.Errorf("start %s: %w", m.name, err), listener.Close())
	}
	server := v3rpc.Server(etcd.Server, tls, nil, grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{
		MinTime: embed.DefaultGRPCKeepAliveMinTime,
	}))
	m.halt = func() {
		server.Stop()
		_ = listener.Close()
		etcd.Server.HardStop()
		etcd.Close()
	}
	// A joining member is ready when it can be promoted. It would say so itself only
	// after a timeout, as the answer to its first proposal comes inside a snapshot.
	if err = p.dialEtcd(m); err == nil && !m.joining {
		err = elect(ctx, etcd.Server)
	}
	if err != nil {
		m.stop()
		return fmt.Errorf("start %s: %w\n%s", m.name, err, proc.Tail(p.logPath(m.name)))
	}
	p.running.Go(func() { _ = server.Serve(listener) })
	p.running.Go(func() {
		if <-etcd.Server.StopNotify(); !m.leaving.Load() {
			p.fail(fmt.Errorf("a component died: %s\n%s", m.name, proc.Tail(p.logPath(m.name))))
		}
	})
	return nil
}

func (p *Plane) etcdConfig(m *member) *embed.Config {
	parse := func(address string) []url.URL {
		parsed, _ := url.Parse(address) // we formatted it
		return []url.URL{*parsed}
	}
	c := embed.NewConfig()
	c.Name, c.Dir, c.InitialCluster = m.name, p.path(m.name), m.cluster
	if m.joining {
		c.ClusterState = embed.ClusterStateFlagExisting
	}
	c.ListenPeerUrls, c.AdvertisePeerUrls, c.PeerTLSInfo = parse(m.peerURL), parse(m.peerURL), p.etcdTLS()
	c.ListenClientUrls, c.AdvertiseClientUrls = nil, parse(m.clientURL)
	c.ElectionMs = 3000           // a busy machine is no reason for an election
	c.StrictReconfigCheck = false // it refuses changes for five seconds after each one
	c.UnsafeNoFsync = true        // the cluster does not outlive the machine's uptime
	c.QuotaBackendBytes, c.WatchProgressNotifyInterval = etcdQuota, progressInterval
	c.LogOutputs, c.WarningApplyDuration, c.WarningUnaryRequestDuration = []string{p.logPath(m.name)}, time.Second, time.Second
	return c
}

// elect returns when a member that is alone takes requests. It is told to stand
// for election at once, where it would wait out a random timeout.
func elect(ctx context.Context, server *etcdserver.EtcdServer) error {
	for id := uint64(server.MemberID()); ; {
		if server.Leader() == 0 {
			_ = server.Process(ctx, &raftpb.Message{Type: raftpb.MsgTimeoutNow.Enum(), From: &id, To: &id})
		}
		select {
		case <-server.ReadyNotify():
			return nil
		case <-server.StopNotify():
			return errors.New("it stopped")
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(2 * time.Millisecond):
		}
	}
}

// execEtcd runs m from the user's binary, with the flags that etcd has had since 3.5.
func (p *Plane) execEtcd(ctx context.Context, m *member) error {
	port, err := freePort()
	if err != nil {
		return err
	}
	m.clientURL = fmt.Sprintf("https://%s:%d", loopback, port)
	state := embed.ClusterStateFlagNew
	if m.joining {
		state = embed.ClusterStateFlagExisting
	}
	running := p.spawn(m.name, p.config.EtcdBinary, []string{
		"--name=" + m.name, "--data-dir=" + m.name,
		"--initial-cluster=" + m.cluster, "--initial-cluster-state=" + state,
		"--listen-client-urls=" + m.clientURL, "--advertise-client-urls=" + m.clientURL,
		"--listen-peer-urls=" + m.peerURL, "--initial-advertise-peer-urls=" + m.peerURL,
		"--cert-file=pki/etcd.crt", "--key-file=pki/etcd.key", "--trusted-ca-file=pki/etcd-ca.crt", "--client-cert-auth",
		"--peer-cert-file=pki/etcd.crt", "--peer-key-file=pki/etcd.key",
		"--peer-trusted-ca-file=pki/etcd-ca.crt", "--peer-client-cert-auth",
		"--strict-reconfig-check=false", "--unsafe-no-fsync", "--quota-backend-bytes=" + strconv.Itoa(etcdQuota),
	}, "")
	m.halt = running.stop
	err = p.awaitProcess(ctx, running, func(ctx context.Context) error {
		if err := p.dialEtcd(m); err != nil {
			return err
		}
		return kube.Until(ctx, m.name, func(ctx context.Context) error {
			_, err := m.client.Status(ctx, m.clientURL)
			return err
		})
	})
	if err != nil {
		m.stop()
		return err
	}
	p.running.Go(func() {
		if <-running.ended; running.death != nil && !m.leaving.Load() {
			p.fail(fmt.Errorf("a component died: %w", running.death))
		}
	})
	return nil
}
