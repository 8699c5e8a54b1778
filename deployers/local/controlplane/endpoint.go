package controlplane

import (
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"time"
)

// health is how far an API server has come.
type health int

const (
	absent health = iota
	answering
	ready
)

// endpoint is the TCP balancer in front of the API servers. Until the first one
// is up it keeps connections waiting, so that clients need not poll or back off.
type endpoint struct {
	ready, early net.Listener

	life    context.Context
	end     context.CancelFunc
	serving sync.WaitGroup
	reached map[health]chan struct{} // closed when a server first gets that far

	mu       sync.Mutex
	backends map[string]health
	turn     int
}

func newEndpoint() (*endpoint, error) {
	e := &endpoint{
		backends: map[string]health{},
		reached:  map[health]chan struct{}{answering: make(chan struct{}), ready: make(chan struct{})},
	}
	e.life, e.end = context.WithCancel(context.Background())
	for _, listener := range []*net.Listener{&e.ready, &e.early} {
		opened, err := listen()
		if err != nil {
			e.close()
			return nil, err
		}
		*listener = opened
	}
	e.serving.Go(func() { e.accept(e.ready, ready) })
	e.serving.Go(func() { e.accept(e.early, answering) })
	return e, nil
}

func (e *endpoint) set(address string, h health) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if h == absent {
		delete(e.backends, address)
		return
	}
	e.backends[address] = h
	select {
	case <-e.reached[h]:
	default:
		close(e.reached[h])
	}
}

// pick takes turns among the healthiest servers, if they are at least as healthy as least.
func (e *endpoint) pick(least health) (address string, found bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	var best []string
	for address, h := range e.backends {
		if h > least {
			least, best = h, nil
		}
		if h == least {
			best = append(best, address)
		}
	}
	if len(best) == 0 {
		return "", false
	}
	slices.Sort(best)
	e.turn++
	return best[e.turn%len(best)], true
}

// await returns when a server has first got that far, or the endpoint is closed.
func (e *endpoint) await(least health) {
	select {
	case <-e.reached[least]:
	case <-e.life.Done():
	}
}

func (e *endpoint) accept(listener net.Listener, least health) {
	e.await(least)
	for e.life.Err() == nil {
		client, err := listener.Accept()
		if err != nil {
			time.Sleep(10 * time.Millisecond) // closed, or out of descriptors for now
			continue
		}
		e.serving.Go(func() { e.forward(client, least) })
	}
}

func (e *endpoint) forward(client net.Conn, least health) {
	defer client.Close()
	address, found := e.pick(least)
	if !found {
		return
	}
	server, err := new(net.Dialer).DialContext(e.life, "tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	defer context.AfterFunc(e.life, func() { _, _ = client.Close(), server.Close() })()
	e.serving.Go(func() {
		_, _ = io.Copy(server, client)
		_ = server.(*net.TCPConn).CloseWrite()
	})
	_, _ = io.Copy(client, server)
}

func (e *endpoint) close() {
	e.end()
	for _, listener := range []net.Listener{e.ready, e.early} {
		if listener != nil {
			_ = listener.Close()
		}
	}
	e.serving.Wait()
}
