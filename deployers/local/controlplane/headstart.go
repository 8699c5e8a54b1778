package controlplane

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
)

// The controller manager starts once /healthz passes, which is when the API server has
// checked its roles. Where a prepared store holds them already, ours gets a head start.

const healthy = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok"

// serveControllers waits for a complete API server, answers the controller
// manager's first health check in its name, and passes all later connections on.
func (e *endpoint) serveControllers(certificate tls.Certificate) {
	e.serving.Go(func() {
		e.await(complete)
		if first, err := e.controllers.Accept(); err == nil {
			e.greet(tls.Server(first, &tls.Config{Certificates: []tls.Certificate{certificate}}))
		}
		e.accept(e.controllers, complete)
	})
}

// greet hangs up on any other request, which the client then repeats.
func (e *endpoint) greet(client net.Conn) {
	defer client.Close()
	defer context.AfterFunc(e.life, func() { _ = client.Close() })()
	if request, err := http.ReadRequest(bufio.NewReader(client)); err == nil && request.URL.Path == "/healthz" {
		_, _ = io.WriteString(client, healthy)
	}
}
