package wire

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// maxRequest is far above a spec report with the output that the framework attaches.
const maxRequest = 16 << 20

// Handler answers requests, concurrently.
type Handler func(ctx context.Context, req Request) (Reply, error)

// Server serves a Handler on a socket that only this user can reach.
type Server struct {
	socket  string
	http    *http.Server
	serving sync.RWMutex // held for reading by each request
}

// Serve listens on the socket dir/NAME.sock. The caller owns dir, which must be
// private, and short: a socket's path is limited to about 100 bytes.
func Serve(ctx context.Context, dir, name string, handle Handler) (*Server, error) {
	s := &Server{socket: filepath.Join(dir, name+".sock")}
	_ = os.Remove(s.socket) // a predecessor may have been killed
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", s.socket)
	if err != nil {
		return nil, fmt.Errorf("open the control socket: %w", err)
	}
	s.http = &http.Server{
		ReadHeaderTimeout: time.Minute,
		// An interrupted suite still cleans up through us, so only Close ends requests.
		BaseContext: func(net.Listener) context.Context { return context.WithoutCancel(ctx) },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			s.serving.RLock()
			defer s.serving.RUnlock()
			answer(w, r, handle)
		}),
	}
	go func() { _ = s.http.Serve(listener) }()
	return s, nil
}

func answer(w http.ResponseWriter, r *http.Request, handle Handler) {
	if r.URL.Path != endpoint {
		http.Error(w, "this kubetest speaks "+endpoint+" of the control protocol; use a newer one", http.StatusNotFound)
		return
	}
	var req Request
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest)).Decode(&req); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	reply, err := handle(r.Context(), req)
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		http.Error(w, err.Error(), http.StatusNotImplemented)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		_ = json.NewEncoder(w).Encode(reply)
	}
}

// Socket returns the value for KUBETEST_CONTROL.
func (s *Server) Socket() string { return s.socket }

// Close cancels the requests in flight, waits for them and removes the socket.
func (s *Server) Close() error {
	err := s.http.Close()
	s.serving.Lock()
	defer s.serving.Unlock()
	_ = os.Remove(s.socket)
	return err
}
