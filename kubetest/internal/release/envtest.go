package release

import (
	"context"
	"slices"
)

const etcd = "etcd"

// EnvtestAssets returns a directory for KUBEBUILDER_ASSETS: it holds the etcd, kube-apiserver and kubectl of r.
func (f Fetcher) EnvtestAssets(ctx context.Context, r Release) (string, error) {
	paths, err := f.Binaries(ctx, r, etcd, "kube-apiserver", "kubectl")
	if err != nil {
		return "", err
	}
	return f.PathDir(paths[etcd], paths["kube-apiserver"], paths["kubectl"])
}

// etcd prefers the one in the user's own directory. Kubernetes publishes none with its releases.
func (f Fetcher) etcd(ctx context.Context, r Release) (string, error) {
	if own := looseBinary(r.Path, etcd); isExecutable(own) {
		return own, nil
	}
	source := builtIn
	if f.Etcd == "" {
		if source = Module; !slices.Contains(f.sources(), Module) {
			return "", usagef("this program has no etcd built in; add %q to KUBETEST_SOURCES, or give --extract a directory that holds one", Module)
		}
	}
	paths := map[string]string{}
	err := f.fill(ctx, Release{Version: r.Version}, []Source{source}, []string{etcd}, paths)
	return paths[etcd], err
}
