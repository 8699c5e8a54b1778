// Package relay joins two connections.
package relay

import (
	"errors"
	"io"
	"net"
	"time"
)

// Join copies both ways until server has no more to say, and then closes both.
// The end of what client sends is passed on, where server can take half a close.
func Join(client, server io.ReadWriteCloser) {
	defer client.Close()
	defer server.Close()
	go func() {
		_, err := io.Copy(server, client)
		if half, able := server.(interface{ CloseWrite() error }); able && err == nil {
			_ = half.CloseWrite()
		} else {
			_ = server.Close()
		}
	}()
	_, _ = io.Copy(client, server)
}

// Serve joins each connection that a listener accepts to one that dial makes, until the listener is closed.
func Serve(listener net.Listener, dial func() (net.Conn, error)) {
	for {
		client, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(10 * time.Millisecond) // out of descriptors for now
			continue
		}
		go func() {
			defer client.Close()
			if server, err := dial(); err == nil {
				Join(client, server)
			}
		}()
	}
}
