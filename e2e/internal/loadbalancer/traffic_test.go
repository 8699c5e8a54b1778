package loadbalancer

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/kubetest/kubetest/deployers/control"
	"github.com/kubetest/kubetest/e2e/framework"
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestEveryRequestHasANewConnection(t *testing.T) {
	_, port, _ := net.SplitHostPort(serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, r.RemoteAddr) }))
	clients := map[string]bool{}
	for _, host := range []string{"127.0.0.1", "127.0.0.1", "localhost", "localhost"} {
		client, err := request(t.Context(), net.JoinHostPort(host, port), time.Minute)
		if err != nil || clients[client] {
			t.Fatalf("%s: from %q, %v", host, client, err)
		}
		clients[client] = true
	}
}

func TestSilence(t *testing.T) {
	web := &app{f: &framework.Framework{Info: control.Info{Timeouts: control.DefaultTimeouts()}}}
	requests := 0
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		dead    bool
	}{
		"the balancer's own error": {func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "web-1", http.StatusBadGateway) }, true},
		"a new tenant":             {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "welcome") }, true},
		"our pod":                  {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "web-1") }, false},
		"our pod after a hiccup": {func(w http.ResponseWriter, _ *http.Request) {
			if requests++; requests > 1 {
				fmt.Fprint(w, "web-1")
			}
		}, false},
	} {
		if err := web.silent(serve(t, c.handler))(t.Context()); (err == nil) != c.dead {
			t.Errorf("%s: %v", name, err)
		}
	}

	slow := serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	err := framework.Poll(t.Context(), 20*time.Millisecond, "silence", web.silent(slow))
	if !strings.Contains(fmt.Sprint(err), "timed out") {
		t.Errorf("the end of the wait was taken for silence: %v", err)
	}
}
