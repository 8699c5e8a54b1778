package network

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/local/pods/sandbox"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	httpsPort = 443
	// proxyStartTime is far above a real start. It only turns a hang into a message.
	proxyStartTime = time.Minute
)

// proxySettings leave alone all that belongs to the whole machine, open no port, and pass a change on at once.
const proxySettings = `apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
nftables: {minSyncPeriod: 50ms}
clientConnection: {kubeconfig: %q, qps: 100, burst: 200}
clusterCIDR: %s
nodePortAddresses: [0.0.0.0/0]
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
oomScoreAdj: 0
`

// proxy is one kube-proxy binary, over all its runs.
type proxy struct {
	path string
	stop context.CancelFunc
	done chan struct{}
	// starting ends when its rules are first in force, or when they never will be.
	starting context.Context
	settle   context.CancelFunc
}

// searchPath has the directories that Debian leaves out for ordinary users.
func searchPath() []string { return []string{"PATH=" + os.Getenv("PATH") + ":/usr/sbin:/sbin"} }

func findNft() (string, error) { return proc.LookPath("nft", "/", searchPath()) }

// Check says whether kube-proxy can work here. Without it, pods still reach each other and the API server.
func Check() deployers.Check {
	path, err := findNft()
	if err != nil {
		return deployers.Check{
			Name: "nft", Detail: "it is missing, so pods cannot reach the addresses of Services", Remedy: "install the package nftables",
		}
	}
	return deployers.Check{Name: "nft", Detail: path}
}

// UseProxy has a kube-proxy binary serve the Services, in place of any other.
func (n *Network) UseProxy(path string) {
	n.changing.Lock()
	defer n.changing.Unlock()
	old := n.proxy.Load()
	if path == "" || old != nil && old.path == path || Check().Remedy != "" {
		return
	}
	if old != nil {
		old.stop()
		<-old.done
	}
	ctx, stop := context.WithCancel(n.life)
	p := &proxy{path: path, stop: stop, done: make(chan struct{})}
	p.starting, p.settle = context.WithCancel(ctx)
	n.proxy.Store(p)
	go n.probeProxy(p)
	go func() {
		defer close(p.done)
		defer stop()
		if err := n.keepProxy(ctx, p); ctx.Err() == nil {
			n.config.Notices.Warn("pods cannot reach the addresses of Services: " + err.Error())
		}
	}()
}

// probeProxy connects to the Service "kubernetes", so that dialOut sees when kube-proxy redirects it.
func (n *Network) probeProxy(p *proxy) {
	defer p.settle()
	ctx, cancel := context.WithTimeout(p.starting, proxyStartTime)
	defer cancel()
	for ticks := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-ticks {
		if conn, err := n.Dial(ctx, "tcp", netip.AddrPortFrom(n.config.API(), httpsPort)); err == nil {
			_ = conn.Close()
		}
	}
	if p.starting.Err() == nil {
		n.config.Notices.Warn(fmt.Sprintf("pods cannot reach the addresses of Services: kube-proxy has set no rules in %v:\n%s",
			proxyStartTime, proc.Tail(n.proxyLog())))
	}
}

func (n *Network) proxyLog() string { return filepath.Join(n.config.LogDir, "kube-proxy.log") }

// keepProxy starts again a kube-proxy that has worked: it exits when its node is removed.
func (n *Network) keepProxy(ctx context.Context, p *proxy) error {
	settings, logPath := filepath.Join(n.config.Dir, "kube-proxy.yaml"), n.proxyLog()
	if err := os.WriteFile(settings, fmt.Appendf(nil, proxySettings, n.config.Kubeconfig, n.config.Pods), 0o600); err != nil {
		return err
	}
	args := []string{p.path, "--config=" + settings, "--hostname-override=" + n.config.Node, "--master=https://" + n.config.API().String()}
	for {
		code, err := n.run(ctx, args, logPath)
		if err != nil || p.starting.Err() == nil {
			return errors.Join(err, fmt.Errorf("kube-proxy exited with %d:\n%s", code, proc.Tail(logPath)))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
	}
}

// run runs a program of this machine inside the network, and appends its output to a log.
func (n *Network) run(ctx context.Context, args []string, logPath string) (code int, err error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	process, err := n.host.Spawn(ctx, sandbox.Command{Args: args, Env: searchPath()}, sandbox.Streams{os.Stdin, log, log})
	if err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() { process.Signal(syscall.SIGKILL) })()
	return process.Wait(), nil
}
