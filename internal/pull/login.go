package pull

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// Login is a credential, and the images that it is for.
type Login struct {
	// For is a key of Docker's configuration: a registry or its URL, perhaps with a path. A part of the host may be *.
	For        string
	Credential authn.AuthConfig
}

// ParseLogins reads the content of an image pull secret, in either of its formats. The most specific logins come first.
func ParseLogins(data []byte) ([]Login, error) {
	var config struct{ Auths map[string]authn.AuthConfig }
	err := json.Unmarshal(data, &config)
	if err == nil && config.Auths == nil {
		err = json.Unmarshal(data, &config.Auths)
	}
	var logins []Login
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(config.Auths))) {
		logins = append(logins, Login{key, config.Auths[key]})
	}
	return logins, err
}

// covers matches as a kubelet does.
func (l Login) covers(repository name.Repository) bool {
	host, prefix, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(l.For, "https://"), "http://"), "/")
	if version, rest, _ := strings.Cut(prefix, "/"); version == "v1" || version == "v2" {
		prefix = rest
	}
	if host == "docker.io" {
		host = name.DefaultRegistry
	}
	// With slashes for dots, a * stands for one part.
	sameHost, _ := path.Match(strings.ReplaceAll(host, ".", "/"), strings.ReplaceAll(repository.RegistryStr(), ".", "/"))
	return sameHost && strings.HasPrefix(repository.RepositoryStr(), prefix)
}

// findLogins ends with no login at all. As on a node, a pod's secret for an image goes to
// that image's mirror too. A login of the user's goes only to the registry that it is for.
func (r *repository) findLogins(ctx context.Context) (logins []authn.Authenticator) {
	for _, login := range r.Logins {
		if login.covers(r.source) || login.covers(r.origin) {
			logins = append(logins, authn.FromConfig(login.Credential))
		}
	}
	users, err := authn.Resolve(ctx, authn.DefaultKeychain, r.source)
	if err != nil {
		r.log().Warn(fmt.Sprintf("pulling from %s without the credentials of docker login: %v", r.source.RegistryStr(), err))
	} else if users != authn.Anonymous {
		logins = append(logins, users)
	}
	return append(logins, authn.Anonymous)
}
