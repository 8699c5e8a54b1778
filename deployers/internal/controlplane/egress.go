package controlplane

import (
	"crypto/tls"
	"io"
	"net/http"
	"time"
)

// egress takes the API server's connections to nodes, pods and Services, and
// refuses them with a reason. Their addresses are made up: dialled in earnest,
// they would hang, or reach a stranger on the user's network.
type egress struct {
	address string
	server  *http.Server
}

// refusal's status line is what the API server passes on to its client.
const refusal = "HTTP/1.1 502 this cluster's nodes are hollow, so nothing listens there; use a deployment with real nodes, such as kind\r\n" +
	"Content-Length: 0\r\n\r\n"

// newEgress needs a certificate because the API server insists on TLS.
func newEgress(certificate tls.Certificate) (*egress, error) {
	listener, err := listen()
	if err != nil {
		return nil, err
	}
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, refusal)
			_ = conn.Close()
		}
	})}
	go func() {
		_ = server.Serve(tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}}))
	}()
	return &egress{listener.Addr().String(), server}, nil
}

func (e *egress) close() {
	if e != nil {
		_ = e.server.Close()
	}
}
