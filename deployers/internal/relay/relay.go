// Package relay joins two connections.
package relay

import "io"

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
