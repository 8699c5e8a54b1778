package daemon

import (
	"bytes"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/kubetest/kubetest/internal/wire"
)

// Ask has the daemon carry out a request.
func (d Daemon) Ask(ctx context.Context, request wire.Request) (wire.Reply, error) {
	var reply wire.Reply
	if err := d.Err(); err != nil {
		return reply, err
	}
	s, err := d.status()
	if err != nil {
		return reply, err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+s.Address, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	post.Header.Set("Authorization", s.Token)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(post)
	if err != nil {
		return reply, errors.Join(fmt.Errorf("ask the cluster's daemon: %w", err), d.Err())
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return reply, errors.New(string(bytes.TrimSpace(text)))
	}
	err = json.NewDecoder(response.Body).Decode(&reply)
	return reply, err
}

// Tell is Ask for a request that has no reply.
func (d Daemon) Tell(ctx context.Context, request wire.Request) error {
	_, err := d.Ask(ctx, request)
	return err
}

func (s *Self) answer(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	token, handle := s.status.Token, s.handler
	s.mu.Unlock()
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte(token)) != 1 {
		http.Error(w, "wrong token", http.StatusUnauthorized)
		return
	}
	if handle == nil {
		http.Error(w, "the cluster is still starting", http.StatusServiceUnavailable)
		return
	}
	var request wire.Request
	var reply wire.Reply
	body, err := io.ReadAll(r.Body) // to its end, or the server would not notice a caller that leaves
	if err == nil {
		err = json.Unmarshal(body, &request)
	}
	if err == nil {
		reply, err = handle(r.Context(), request)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	_ = json.NewEncoder(w).Encode(reply)
}
