package release

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/kubetest/kubetest/internal/bucket"
)

// The objects of --save.
const (
	savedKubeconfig = "kube-config"
	savedBase       = "release-url.txt"
	savedVersion    = "release.txt"
)

// Publish makes the object at marker name r, for --extract to follow.
func (f Fetcher) Publish(ctx context.Context, r Release, marker bucket.URL) error {
	_, name := r.location()
	switch {
	case name == "":
		return usagef("--publish: the version that was tested is not known")
	case f.Store == nil:
		return classify(ctx, errNoStore)
	}
	return classify(ctx, bucket.PutText(ctx, f.Store, marker, name+"\n"))
}

// Save uploads what another machine needs to test the same cluster with the same
// build. That includes the kubeconfig's credentials.
func (f Fetcher) Save(ctx context.Context, r Release, kubeconfig string, dir bucket.URL) error {
	if f.Store == nil {
		return classify(ctx, errNoStore)
	}
	config, err := os.ReadFile(kubeconfig)
	if err != nil {
		return classify(ctx, err)
	}
	base, name := r.location()
	if base == "" {
		f.log().Warn("saving the version of a local build, but not its files; --stage makes them available")
	}
	for _, object := range [][2]string{{savedKubeconfig, string(config)}, {savedBase, withoutUser(base)}, {savedVersion, name}} {
		if err := bucket.PutText(ctx, f.Store, dir.Join(object[0]), object[1]); err != nil {
			return classify(ctx, err)
		}
	}
	return nil
}

// Load returns the build and the kubeconfig that Save uploaded. It writes no file.
func (f Fetcher) Load(ctx context.Context, dir bucket.URL) (r Release, kubeconfig []byte, err error) {
	saved := map[string]string{}
	for _, name := range []string{savedVersion, savedBase, savedKubeconfig} {
		address := dir.Join(name).String()
		if saved[name], err = f.client(address).Text(ctx, address, anyText); err != nil {
			return Release{}, nil, classify(ctx, fmt.Errorf("load the cluster that --up --save=%s saved: %w", dir, err))
		}
	}
	base, version := strings.TrimRight(cleanText(saved[savedBase]), "/"), cleanText(saved[savedVersion])
	if !isVersion(version) {
		return Release{}, nil, classify(ctx, fmt.Errorf("%s holds %.60q, which is not a version", dir.Join(savedVersion), version))
	}
	e := exactly(version)
	if base != "" {
		if e, err = parseAddress(f.portable(base) + "/" + version); err != nil {
			return Release{}, nil, fmt.Errorf("%s: %w", dir.Join(savedBase), err)
		}
		for _, host := range []string{withoutUser(f.absolute("")), officialHost + "/"} {
			e.base = strings.TrimPrefix(e.base, host) // read through our own mirror and cache
		}
	}
	e.value = dir.String()
	r, err = f.Resolve(ctx, e)
	return r, []byte(saved[savedKubeconfig]), err
}

// portable reads a bucket through the store, which has our credentials.
func (f Fetcher) portable(address string) string {
	if rest, ok := strings.CutPrefix(address, bucketHost); ok && !strings.HasPrefix(address, f.absolute("")) {
		return "gs://" + rest
	}
	return address
}

func withoutUser(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.User == nil {
		return address
	}
	u.User = nil
	return u.String()
}
