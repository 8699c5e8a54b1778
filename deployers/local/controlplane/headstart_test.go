package controlplane

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOnlyTheFirstHealthCheckIsAnsweredForTheAPIServer(t *testing.T) {
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }))
	defer api.Close()
	const hungUp = 0
	for path, want := range map[string][2]int{"/healthz": {http.StatusOK, http.StatusTeapot}, "/version": {hungUp, http.StatusTeapot}} {
		e, err := newEndpoint()
		if err != nil {
			t.Fatal(err)
		}
		e.serveControllers(api.TLS.Certificates[0])
		e.set(api.Listener.Addr().String(), complete)
		var got [2]int
		for i := range got {
			if response, getErr := api.Client().Get("https://" + e.controllers.Addr().String() + path); getErr == nil {
				got[i], err = response.StatusCode, errors.Join(err, response.Body.Close())
			}
		}
		if e.close(); got != want || err != nil {
			t.Errorf("%s twice: got %v, want %v (%v)", path, got, want, err)
		}
	}
}
