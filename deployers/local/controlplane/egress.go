package controlplane

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kubetest/kubetest/deployers/internal/relay"
)

// Dial connects to a node, a pod or a Service, given as HOST:PORT.
type Dial func(ctx context.Context, address string) (net.Conn, error)

// Route has the API server's connections into the cluster made by dial. Until then they are refused.
func (p *Plane) Route(dial Dial) { p.egress.dial.Store(&dial) }

// Address is where this machine reaches the API servers, as HOST:PORT.
func (p *Plane) Address() string { return p.endpoint.ready.Addr().String() }

// egress takes the API server's connections to nodes, pods and Services. Their addresses
// are made up: dialled in earnest, they would hang, or reach a stranger on the user's network.
type egress struct {
	address string
	server  *http.Server
	dial    atomic.Pointer[Dial]
}

// newEgress admits only the holder of the API server's certificate, since a kubelet lies behind it.
func newEgress(certificate tls.Certificate) (*egress, error) {
	listener, err := listen()
	if err != nil {
		return nil, err
	}
	e := &egress{address: listener.Addr().String()}
	e.server = &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(e.connect)}
	settings := &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.RequireAnyClientCert}
	settings.VerifyConnection = func(state tls.ConnectionState) error {
		if !state.PeerCertificates[0].Equal(certificate.Leaf) {
			return errors.New("the client is not the API server")
		}
		return nil
	}
	go func() { _ = e.server.Serve(tls.NewListener(listener, settings)) }()
	return e, nil
}

// connect answers HTTP CONNECT. The status line of a refusal is what the API server passes on to its client.
func (e *egress) connect(w http.ResponseWriter, r *http.Request) {
	var server net.Conn
	refusal := errors.New("this control plane has no nodes to reach")
	if dial := e.dial.Load(); dial != nil {
		server, refusal = (*dial)(r.Context(), r.RequestURI)
	}
	if refusal == nil {
		defer server.Close()
	}
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	if refusal != nil {
		_, _ = fmt.Fprintf(client, "HTTP/1.1 502 %s\r\nContent-Length: 0\r\n\r\n", strings.Join(strings.Fields(refusal.Error()), " "))
	} else if _, err := io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n"); err == nil {
		relay.Join(client, server)
	}
}

func (e *egress) close() {
	if e != nil {
		_ = e.server.Close()
	}
}
