package pull

import (
	"bytes"
	"cmp"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// ServeHTTP makes the cache a registry that containerd can use as the mirror of every other, which it names
// in the parameter ns. Whoever can reach it pulls with the user's logins, so it belongs on no open port.
func (p Puller) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	rest, identifier := path.Split(strings.TrimPrefix(r.URL.Path, "/v2/"))
	within, kind := path.Split(path.Clean(rest))
	origin, err := name.NewRepository(path.Join(cmp.Or(r.URL.Query().Get("ns"), name.DefaultRegistry), within))
	if err != nil || within == "" || r.Method != http.MethodGet && r.Method != http.MethodHead {
		http.NotFound(w, r)
		return
	}
	user, password, hasLogin := r.BasicAuth()
	if hasLogin {
		p.Logins = []Login{{For: origin.RegistryStr(), Credential: authn.AuthConfig{Username: user, Password: password}}}
	}
	source, err := p.open(origin)
	if err == nil {
		defer source.close()
		err = source.serve(w, r, kind, identifier)
	}
	switch {
	case err == nil:
	case isDenied(err): // which makes containerd send the pod's secret
		w.Header().Set("WWW-Authenticate", `Basic realm="kubetest"`)
		http.Error(w, err.Error(), http.StatusUnauthorized)
	default:
		p.log().Info(err.Error(), "image", fullName(origin), "reference", identifier)
		http.Error(w, err.Error(), cmp.Or(statusOf(err), http.StatusBadGateway))
	}
}

func (r *repository) serve(w http.ResponseWriter, request *http.Request, kind, identifier string) error {
	digest, malformed := v1.NewHash(identifier)
	switch {
	case kind == "manifests":
		m, err := r.manifest(request.Context(), identifier)
		if err != nil {
			return err
		}
		w.Header().Set("Content-Type", string(m.mediaType))
		w.Header().Set(digestHeader, m.digest.String())
		http.ServeContent(w, request, "", time.Time{}, bytes.NewReader(m.raw))
	case kind == "blobs" && malformed == nil:
		if err := r.blob(request.Context(), digest, largestBlob, func(int64) {}); err != nil {
			return err
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeFile(w, request, r.cache.blobPath(digest))
	default:
		http.NotFound(w, request)
	}
	return nil
}
