package release

import (
	"context"
	"slices"
)

const etcd = "etcd"

// etcd prefers the one in the user's own directory. Kubernetes publishes none with its releases.
func (f Fetcher) etcd(ctx context.Context, r Release) (string, error) {
	if own := looseBinary(r.Path, etcd); isExecutable(own) {
		return own, nil
	}
	source := builtIn
	if f.Etcd == "" {
		if source = Module; !slices.Contains(f.sources(), Module) {
			return "", usagef("this program has no etcd built in; add %q to KUBETEST_SOURCES, or give --extract a "+
				"directory that holds one", Module)
		}
	}
	paths := map[string]string{}
	err := f.fill(ctx, Release{Version: r.Version}, []Source{source}, []string{etcd}, paths)
	return paths[etcd], err
}
