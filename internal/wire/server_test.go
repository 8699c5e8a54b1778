package wire

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestOnlyOurVersionOfTheProtocolIsAnswered(t *testing.T) {
	for path, want := range map[string]int{"/v1": http.StatusOK, "/v2": http.StatusNotFound} {
		response := httptest.NewRecorder()
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, strings.NewReader(`{"verb": "info", "later": 1}`))
		answer(response, request, func(context.Context, Request) (Reply, error) { return Reply{}, nil })
		if response.Code != want {
			t.Errorf("%s: got %d, want %d", path, response.Code, want)
		}
	}
}
