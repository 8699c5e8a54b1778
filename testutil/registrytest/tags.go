package registrytest

import (
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
)

// DropsTags has go-containerregistry's registry drop a manifest's tags when it is deleted by its digest, as real ones do.
func DropsTags(registry http.Handler) http.Handler {
	var digests sync.Map // by the path of a tag
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		registry.ServeHTTP(w, r)
		switch dir, target := path.Split(r.URL.Path); {
		case !strings.HasSuffix(dir, "/manifests/"):
		case r.Method == http.MethodPut:
			digests.Store(r.URL.Path, dir+w.Header().Get("Docker-Content-Digest"))
		case r.Method == http.MethodDelete:
			for tag, digest := range digests.Range {
				if digest == dir+target {
					untag := httptest.NewRequestWithContext(r.Context(), http.MethodDelete, tag.(string), nil)
					registry.ServeHTTP(httptest.NewRecorder(), untag)
				}
			}
		}
	})
}
