package release

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
)

func TestLocalDirectory(t *testing.T) {
	w, dir := newWorld(t), t.TempDir()
	_, err := w.tryResolve(dir)
	expectError(t, err, events.Usage, "holds no Kubernetes binaries")
	_, err = w.tryResolve(dir + "/absent")
	expectError(t, err, events.Usage, "no such file")

	apiserver := write(t, dir+"/bin/kube-apiserver", script("echo Kubernetes v1.33.4"))
	r := w.resolved(dir)
	if path := w.expect(r, "kube-apiserver", read(t, apiserver)); path != apiserver || r.Version != "v1.33.4" || r.URL != "" {
		t.Errorf("got %s of %+v", path, r)
	}
	w.hostBinary("release/v1.33.4", "kubectl")
	w.expect(r, "kubectl", "kubectl of release/v1.33.4")
	w.expectWarning("holds no kubectl")

	write(t, dir+"/version", ciVersion+"\r\n")
	_, err = w.Binaries(t.Context(), w.resolved(dir), "kubectl")
	expectError(t, err, events.Usage, "holds no kubectl")
	must(t, os.Chmod(apiserver, 0o644))
	_, err = w.Binaries(t.Context(), r, "kube-apiserver")
	expectError(t, err, events.Usage, "chmod +x")
}

func TestLocalTarball(t *testing.T) {
	w, path := newWorld(t), t.TempDir()+"/server.tar.gz"
	w.hostBinary("release/v1.33.4", "kubectl")
	w.hostBinary("release/v1.33.4", "kubelet")
	w.expect(w.resolved("v1.33.4"), "kubelet", "kubelet of release/v1.33.4")
	for _, edit := range []string{"", " # edited"} {
		apiserver := script("echo Kubernetes v1.33.4" + edit)
		write(t, path, targz(t, map[string]string{"kubernetes/server/bin/kube-apiserver": apiserver}))
		r := w.resolved(path)
		_, err := w.Binaries(t.Context(), r, "kube-apiserver", "kubectl")
		must(t, err)
		w.expect(r, "kube-apiserver", apiserver)
		w.expect(r, "kubectl", "kubectl of release/v1.33.4")
	}

	whole := targz(t, map[string]string{"kubernetes/version": "v1.33.4", "kubernetes/z/bin/kubelet": "K"})
	r := w.resolved(write(t, path, whole[:len(whole)-4]))
	_, err := w.Binaries(t.Context(), r, "kubelet")
	expectError(t, err, events.Infrastructure, "unexpected EOF")
	if path, ok := w.cached(r, "kubelet"); ok {
		t.Errorf("%s passes for the kubelet of a broken tarball", path)
	}
}

// fakeCheckout is a tree in GOPATH whose make leaves what Kubernetes' does.
func fakeCheckout(w *world) string {
	t, gopath := w.t, w.t.TempDir()
	w.Env = append(w.Env, "GOPATH="+gopath)
	tree := filepath.Join(gopath, "src/k8s.io/kubernetes")
	write(t, tree+"/hack/release/release-tars/"+scriptsTarball, targz(t, map[string]string{
		"kubernetes/version": ciVersion, "kubernetes/cluster/kube-up.sh": "up",
	}))
	write(t, tree+"/hack/release/dockerized/bin/"+hostPlatform+"/kubectl", script("echo Client Version: "+ciVersion))
	write(t, tree+"/hack/release/release-stage/server/linux-s390x/kubernetes/server/bin/kubelet", "for another machine")
	write(t, tree+"/hack/host/local/bin/"+hostPlatform+"/kubectl", script("echo Client Version: "+ciVersion+"-dirty"))
	write(t, w.bin+"/make", script(`mkdir -p _output
case "$*" in quick-release) cp -R hack/release/* _output;; all) cp -R hack/host/* _output;; *) echo no docker; exit 2;; esac`))
	return tree
}

func (w *world) build(value string) (Release, error) {
	s, err := ParseBuild(value)
	if err != nil {
		return Release{}, err
	}
	return w.Build(w.t.Context(), s)
}

func TestBuild(t *testing.T) {
	w := newWorld(t)
	_, err := w.build("quick")
	expectError(t, err, events.Usage, "no Kubernetes checkout")
	tree := fakeCheckout(w)
	_, err = w.tryResolve("local")
	expectError(t, err, events.Usage, "nothing has been built")
	_, err = w.build("bazel")
	expectError(t, err, events.Usage, "--build=quick")
	_, err = w.build("release")
	expectError(t, err, events.Infrastructure, "make release: exit 2\nno docker")

	for _, c := range [][2]string{{"quick", ciVersion}, {"host-go", ciVersion + "-dirty"}} {
		r, err := w.build(c[0])
		must(t, err)
		w.expect(r, "kubectl", script("echo Client Version: "+c[1]))
		root, err := w.Tree(t.Context(), r, t.TempDir(), false)
		if r.Version != c[1] || r.SourceTree != tree || root != tree || err != nil {
			t.Errorf("--build=%s gave %+v in %s, %v", c[0], r, root, err)
		}
		if c[0] == "quick" && w.resolved("local") != r {
			t.Errorf("local is %+v", w.resolved("local"))
		}
		if stale := stageable(r.Path)[scriptsTarball]; c[0] == "host-go" && stale != "" {
			t.Errorf("would stage the earlier build's %s", stale)
		}
	}
}
