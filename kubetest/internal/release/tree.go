package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const (
	sourceTarball   = "kubernetes-src.tar.gz"
	portableTarball = "kubernetes-test-portable.tar.gz"
)

// machineTarballs names the tarballs for the cluster's machines, by the variables that get-kube-binaries.sh obeys.
func (f Fetcher) machineTarballs(r Release) []string {
	arch := "amd64"
	if r.Path != "" {
		arch = runtime.GOARCH // what a local build has
	}
	arch = cmp.Or(f.getenv("KUBERNETES_SERVER_ARCH"), arch)
	names := []string{"kubernetes-server-linux-" + arch + ".tar.gz"}
	if system, nodeArch := f.getenv("KUBERNETES_NODE_PLATFORM"), f.getenv("KUBERNETES_NODE_ARCH"); system+nodeArch != "" {
		names = append(names, "kubernetes-node-"+cmp.Or(system, "linux")+"-"+cmp.Or(nodeArch, arch)+".tar.gz")
	}
	return names
}

// Tree returns a directory with r's scripts and binaries, laid out as get-kube.sh
// leaves them. That is dir, unless r is a local tree, which is used where it is.
// Nothing in dir that Tree did not put there is ever removed.
func (f Fetcher) Tree(ctx context.Context, r Release, dir string, withSource bool) (root string, err error) {
	if r.Path != "" {
		for _, root := range []string{r.Path, filepath.Join(r.Path, "kubernetes")} {
			if isTree(root) {
				return root, nil
			}
		}
		if r.SourceTree != "" && localFile(r.Path, scriptsTarball) == "" {
			return r.SourceTree, nil
		}
	}
	if dir, err = filepath.Abs(dir); err == nil {
		err = f.plant(ctx, r, dir, withSource)
	}
	return dir, classify(ctx, err)
}

func (f Fetcher) plant(ctx context.Context, r Release, dir string, withSource bool) error {
	lock, err := f.cache().lock(ctx, dir, func() { f.log().Warn("waiting for another run that is unpacking " + dir) })
	if err != nil {
		return err
	}
	defer lock.Close()
	id := fingerprint(r.Version, r.Variant, fmt.Sprint(withSource, f.machineTarballs(r)))
	old, err := readManifest(dir)
	if err != nil {
		return err
	}
	if old.ID == id && old.intact(dir) {
		return nil
	}
	files, err := f.treeTarballs(ctx, r, withSource)
	if err != nil {
		return err
	}
	// Beside dir, to be renamed; under a fixed name, so that the next run clears a killed one's.
	partial := filepath.Join(filepath.Dir(dir), ".kubetest-partial-"+filepath.Base(dir))
	defer os.RemoveAll(partial)
	if err := errors.Join(os.RemoveAll(partial), os.MkdirAll(partial, 0o755)); err != nil {
		return err
	}
	if err := f.assemble(ctx, files, partial); err != nil {
		return err
	}
	if err := writeManifest(partial, id); err != nil {
		return err
	}
	if err := f.vacate(dir, old); err != nil {
		return err
	}
	return os.Rename(partial, dir)
}

// treeTarballs returns the files to unpack, in order.
func (f Fetcher) treeTarballs(ctx context.Context, r Release, withSource bool) (files []string, err error) {
	names := append([]string{scriptsTarball, client.tarball(), portableTarball, tests.tarball()}, f.machineTarballs(r)...)
	if withSource {
		names = slices.Insert(names, 0, sourceTarball)
	}
	paths := map[string]string{}
	switch {
	case isFile(r.Path) && !withSource:
		return []string{r.Path}, nil
	case r.Path != "":
		for _, name := range names {
			if paths[name] = localFile(r.Path, name); paths[name] == "" && (name == scriptsTarball || name == sourceTarball) {
				return nil, usagef("%s holds no %s, which these scripts need", r.Path, name)
			}
		}
	case !slices.Contains(f.sourcesOf(r), Official):
		return nil, usagef("Kubernetes' scripts are only on the release host, which KUBETEST_SOURCES leaves out; add %q to "+
			"it, or give --extract a directory", Official)
	default:
		if err := f.fill(ctx, r, []Source{Official}, slices.Sorted(slices.Values(names)), paths); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		if paths[name] != "" {
			files = append(files, paths[name])
		}
	}
	return files, nil
}

func (f Fetcher) assemble(ctx context.Context, files []string, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, file := range files {
		f.log().Info("unpacking " + filepath.Base(file))
		name := filepath.Base(file)
		if kind, _, _ := strings.Cut(strings.TrimPrefix(name, "kubernetes-"), "-"); (kind == "server" || kind == "node") && len(files) > 1 {
			err = copyInto(root, kind+"/"+name, file) // the scripts want it packed
		} else {
			err = unpack(ctx, file, root)
		}
		if err != nil {
			return err
		}
	}
	const platform = "platforms/" + hostPlatform
	for _, bin := range []string{"client/bin", "test/bin"} {
		children, _ := os.ReadDir(filepath.Join(dir, bin))
		for _, child := range children {
			if err := root.MkdirAll(platform, 0o755); err != nil {
				return err
			}
			if err := root.Link(bin+"/"+child.Name(), platform+"/"+child.Name()); err != nil && !errors.Is(err, os.ErrExist) {
				return err
			}
		}
	}
	return nil
}

func copyInto(root *os.Root, name, path string) error {
	from, err := os.Open(path)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	to, err := root.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}

// Env returns the variables by which Kubernetes' scripts learn of r.
func (r Release) Env() []string {
	env := []string{"KUBERNETES_SKIP_CONFIRM=y", "KUBERNETES_SKIP_CREATE_CLUSTER=y", "KUBERNETES_DOWNLOAD_TESTS=y"}
	base, name := r.location()
	if name != "" {
		env = append(env, "KUBERNETES_RELEASE="+name, "CLUSTER_API_VERSION="+strings.TrimPrefix(r.Version, "v"))
	}
	if base != "" {
		env = append(env, "KUBERNETES_RELEASE_URL="+base)
	}
	return env
}

// location splits r.URL. The name is the version, with any suffix that it was staged under.
func (r Release) location() (base, name string) {
	if i := strings.LastIndex(r.URL, "/"); i >= 0 {
		return r.URL[:i], r.URL[i+1:]
	}
	return "", r.Version
}
