package daemon

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/kubetest/kubetest/internal/atomicfile"
	"github.com/kubetest/kubetest/internal/wire"
	"github.com/kubetest/kubetest/signals/proc"
)

type job[Settings any] struct {
	Daemon   Daemon
	Settings Settings
}

// Self is a daemon's view of itself.
type Self struct {
	Daemon
	Log *slog.Logger

	mu      sync.Mutex
	status  status
	handler wire.Handler
	warned  []string
}

// Role returns the role that runs main with the settings given to Start. An
// error from main is reported as with Fail.
func Role[Settings any](name string, main func(context.Context, *Self, Settings) error) proc.Role {
	return proc.Role{Name: name, Main: func(ctx context.Context, args []string) error {
		if len(args) != 1 {
			return errors.New("want the path of a job")
		}
		var j job[Settings]
		data, err := os.ReadFile(args[0])
		if err == nil {
			err = json.Unmarshal(data, &j)
		}
		if err != nil {
			return fmt.Errorf("read the job: %w", err)
		}
		lock := j.Daemon.lock()
		if err := lock.Lock(); err != nil {
			return err
		}
		defer lock.Close()
		// Requests come over TCP, since the path of a socket in the state directory could be too long.
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		self := &Self{
			Daemon: j.Daemon, Log: slog.New(slog.NewTextHandler(os.Stderr, nil)),
			status: status{Schema: schema, Address: listener.Addr().String(), Token: rand.Text()},
		}
		server := &http.Server{Handler: http.HandlerFunc(self.answer), ReadHeaderTimeout: time.Minute}
		defer server.Close()
		go func() { _ = server.Serve(listener) }()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		go func() {
			if err := self.awaitEnd(ctx, args[0]); ctx.Err() == nil {
				self.Fail(err)
				stop()
			}
		}()
		if err = main(ctx, self, j.Settings); err != nil {
			self.Fail(err)
		}
		return err
	}}
}

// Doing tells Start what it is waiting for.
func (s *Self) Doing(what string) { s.update(func() { s.status.Doing = what }) }

// Started lets Start return, and hands requests to handler, if there is one, from now on.
func (s *Self) Started(handler wire.Handler) {
	s.update(func() { s.status.Started, s.handler = true, handler })
}

// Fail reports that the cluster is broken. The first failure stands.
func (s *Self) Fail(err error) {
	s.update(func() {
		if s.status.Failure == "" {
			s.status.Failure = err.Error()
		}
	})
}

func (s *Self) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.status
	if change(); s.status == before {
		return
	}
	data, err := json.Marshal(s.status)
	if err == nil {
		err = atomicfile.Write(s.statusPath(), data, 0o600)
	}
	if err != nil {
		s.Log.Error("cannot save the status", "error", err)
	}
}
