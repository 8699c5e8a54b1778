package loadbalancer

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"
)

// proxy carries the connections of one port.
type proxy struct {
	listener net.Listener
	log      *slog.Logger
	dial     dialer
	// route returns where to try sending a new connection, or why it is refused.
	route   func() ([]string, error)
	hangUp  context.CancelFunc
	refusal sync.Map // the reasons that have been logged
}

func startProxy(ctx context.Context, listener net.Listener, log *slog.Logger, dial dialer, route func() ([]string, error)) *proxy {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx)) // the proxy outlives the call that asked for it
	p := &proxy{listener: listener, log: log, dial: dial, route: route, hangUp: cancel}
	go func() {
		for {
			client, err := listener.Accept()
			switch {
			case err == nil:
				go p.carry(ctx, client.(*net.TCPConn))
			case errors.Is(err, net.ErrClosed):
				return
			default: // out of descriptors, most likely
				p.refused(err)
				time.Sleep(100 * time.Millisecond)
			}
		}
	}()
	return p
}

// close frees the port and breaks its connections.
func (p *proxy) close() {
	_ = p.listener.Close()
	p.hangUp()
	p.log.Info("closed")
}

func (p *proxy) carry(ctx context.Context, client *net.TCPConn) {
	defer client.Close()
	backend, err := p.connect(ctx)
	if err != nil {
		p.refused(err)
		_ = client.SetLinger(0) // a reset, which cannot be taken for an empty answer
		return
	}
	defer backend.Close()
	breakBoth := func() {
		_ = client.SetLinger(0)
		_, _ = client.Close(), backend.Close()
	}
	defer context.AfterFunc(ctx, breakBoth)()
	relay := func(to, from stream) {
		if _, err := io.Copy(to, from); err != nil {
			breakBoth()
		}
		_ = to.CloseWrite()
	}
	var sending sync.WaitGroup
	sending.Go(func() { relay(backend, client) })
	relay(client, backend)
	sending.Wait()
}

func (p *proxy) connect(ctx context.Context) (stream, error) {
	addresses, err := p.route()
	if err != nil {
		return nil, err
	}
	err = errors.New("the Service has no ready backend")
	for _, address := range addresses {
		var backend stream
		if backend, err = p.dial(ctx, address); err == nil {
			return backend, nil
		}
	}
	return nil, err
}

// refused logs each reason once, since clients retry.
func (p *proxy) refused(reason error) {
	if _, logged := p.refusal.LoadOrStore(reason.Error(), true); !logged {
		p.log.Info("refused a connection", "reason", reason)
	}
}
