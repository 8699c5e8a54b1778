package release

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/signals/proc"
)

// looseBinary finds a binary in a directory of binaries, an unpacked release, a
// staged build or a checkout. Of several, the newest wins.
func looseBinary(dir, name string) (found string) {
	if dir == "" {
		return ""
	}
	var newest time.Time
	for _, top := range []string{".", "kubernetes"} {
		for _, below := range []string{
			".", "bin", "bin/" + hostPlatform, "platforms/" + hostPlatform, "server/bin", "node/bin", "client/bin", "test/bin",
			"_output/local/bin/" + hostPlatform, "_output/dockerized/bin/" + hostPlatform, "_output/bin",
		} {
			path := filepath.Join(dir, top, below, name)
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && (found == "" || info.ModTime().After(newest)) {
				found, newest = path, info.ModTime()
			}
		}
	}
	return found
}

// localFile finds one of a release's tarballs in the same kinds of directory.
func localFile(dir, name string) string {
	for _, below := range []string{".", "server", "kubernetes/server", "_output/release-tars"} {
		if path := filepath.Join(dir, below, name); isFile(path) {
			return path
		}
	}
	return ""
}

// tarballWith returns the tarball in which a local build would keep a binary, or "".
func tarballWith(path, name string) string {
	if isFile(path) {
		return path
	}
	return localFile(path, catalog()[name].part.tarball())
}

func (f Fetcher) resolvePath(ctx context.Context, path string) (Release, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = filepath.Join(f.getenv("HOME"), rest) // shells leave the ~ of --extract=~/x alone
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return Release{}, err
	}
	if _, err := os.Stat(path); err != nil {
		return Release{}, usagef("--extract: %w", err)
	}
	facts, loose := []string{path}, false
	for _, name := range Names() {
		loose = loose || looseBinary(path, name) != ""
		if now, err := stampOf(tarballWith(path, name)); err == nil {
			facts = append(facts, fmt.Sprint(now))
		}
	}
	if !loose && len(facts) == 1 && localFile(path, scriptsTarball) == "" && !isTree(path) {
		return Release{}, usagef("--extract: %s holds no Kubernetes binaries for %s, such as kube-apiserver or kubectl, and "+
			"no release tarballs", path, hostPlatform)
	}
	r := Release{Path: path, Variant: fingerprint(facts...)}
	if r.Version, err = f.localVersion(ctx, r); err == nil && r.Version == "" {
		f.log().Warn("cannot tell which version of Kubernetes is in " + path + "; a file named version there would say")
	}
	return r, err
}

// isTree says whether dir holds Kubernetes' scripts.
func isTree(dir string) bool {
	return isDir(filepath.Join(dir, "hack")) || isDir(filepath.Join(dir, "cluster"))
}

// localVersion believes a version file, else the binaries, else a tarball.
func (f Fetcher) localVersion(ctx context.Context, r Release) (string, error) {
	for _, file := range []string{"version", "kubernetes/version"} {
		if version := readVersionFile(filepath.Join(r.Path, file)); version != "" {
			return version, nil
		}
	}
	for _, name := range tellers() {
		if version := f.askVersion(ctx, name, looseBinary(r.Path, name)); version != "" {
			return version, nil
		}
	}
	tarball := cmp.Or(localFile(r.Path, scriptsTarball), tarballWith(r.Path, "kubectl"), tarballWith(r.Path, "kube-apiserver"))
	if tarball == "" {
		return "", ctx.Err()
	}
	return f.tarballVersion(ctx, tarball)
}

// tellers are the binaries that can be asked for the version, best first.
func tellers() []string {
	return []string{"kube-apiserver", "kubectl", "kubelet", "kube-controller-manager", "kube-scheduler", "e2e.test"}
}

func readVersionFile(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	return readVersion(file)
}

func readVersion(content io.Reader) string {
	data, _ := io.ReadAll(io.LimitReader(content, 1024))
	if version := cleanText(string(data)); isVersion(version) {
		return version
	}
	return ""
}

func (f Fetcher) askVersion(ctx context.Context, name, path string) string {
	if !isExecutable(path) {
		return ""
	}
	args := []string{"--version"}
	if name == "kubectl" {
		args = []string{"version", "--client"}
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	output, _ := proc.Text(ctx, proc.Command{Path: path, Args: args, Env: f.environ("KUBECONFIG=" + os.DevNull)})
	words := strings.Fields(output)
	if i := slices.IndexFunc(words, isVersion); i >= 0 {
		return words[i]
	}
	return ""
}

// tarballVersion reads the tarball's version file, else asks a binary in it.
func (f Fetcher) tarballVersion(ctx context.Context, tarball string) (version string, err error) {
	work, err := f.cache().newWorkDir()
	defer work.remove()
	if err != nil {
		return "", err
	}
	o := &order{Fetcher: f, work: work}
	var name, file string
	found := errors.New("found")
	err = walkArchive(ctx, tarball, func(header *tar.Header, content io.Reader) (err error) {
		if stripTop(header.Name) == "version" {
			if version = readVersion(content); version != "" {
				return found
			}
		} else if file == "" && slices.Contains(tellers(), binaryIn(header)) {
			name = binaryIn(header)
			file, _, err = o.save(content)
		}
		return err
	})
	if errors.Is(err, found) {
		return version, nil
	} else if err != nil {
		return "", events.Classify(events.Usage, err)
	}
	_ = os.Chmod(file, 0o755)
	return f.askVersion(ctx, name, file), nil
}

// localBinaries adds names to paths. What a local copy of a tagged release lacks comes from the sources.
func (f Fetcher) localBinaries(ctx context.Context, r Release, names []string, paths map[string]string) error {
	var packed, absent []string
	for _, name := range names {
		switch paths[name] = looseBinary(r.Path, name); {
		case isExecutable(paths[name]):
		case paths[name] != "":
			return usagef("%s is not executable; run: chmod +x %[1]s", paths[name])
		case tarballWith(r.Path, name) != "":
			packed = append(packed, name)
		default:
			absent = append(absent, name)
		}
	}
	if err := f.fill(ctx, r, []Source{tarballs}, packed, paths); errors.Is(err, errNotInTarball) {
		absent = append(absent, slices.DeleteFunc(packed, func(name string) bool { return isFile(paths[name]) })...)
	} else if err != nil {
		return err
	}
	if len(absent) == 0 {
		return nil
	}
	slices.Sort(absent)
	lack := fmt.Sprintf("%s holds no %s for %s", r.Path, strings.Join(absent, ", "), hostPlatform)
	if !isTagged(r.Version) || r.SourceTree != "" {
		return usagef("%s; build it or put it there", lack)
	}
	f.log().Warn(fmt.Sprintf("%s; using that of release %s", lack, r.Version))
	return f.fill(ctx, Release{Version: r.Version}, f.sources(), absent, paths)
}

var errNotInTarball = errors.New("not in the tarball")

func (o *order) fromTarballs(ctx context.Context) error {
	wanted := map[string][]string{}
	for _, name := range o.missing() {
		tarball := tarballWith(o.release.Path, name)
		wanted[tarball] = append(wanted[tarball], name)
	}
	for tarball, names := range wanted {
		o.log().Info("unpacking " + tarball)
		if err := o.pick(ctx, tarball, names); err != nil && !errors.Is(err, errNotInTarball) {
			return err
		}
	}
	if len(o.missing()) > 0 {
		return errNotInTarball
	}
	return nil
}
