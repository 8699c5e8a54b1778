package release

import (
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kubetest/kubetest/artifacts/events"
)

const (
	defaultDir     = "release/" + DefaultVersion
	defaultKubectl = defaultDir + "/bin/" + hostPlatform + "/kubectl"
)

func TestConcurrentCallersShareOneDownload(t *testing.T) {
	w := newWorld(t)
	w.hostBinary(defaultDir, "kubectl")
	w.hostBinary(defaultDir, "ginkgo")
	r := w.resolved("")
	if path, ok := w.cached(r, "kubectl"); ok {
		t.Errorf("an empty cache holds %s", path)
	}
	var group errgroup.Group
	for _, names := range [][]string{{"kubectl", "ginkgo"}, {"ginkgo", "kubectl"}, {"kubectl", "kubectl"}, {"kubectl"}} {
		group.Go(func() error { _, err := w.Binaries(t.Context(), r, names...); return err })
	}
	must(t, group.Wait())
	path := w.expect(r, "kubectl", "kubectl of "+defaultDir)
	if cached, _ := w.cached(r, "kubectl"); cached != path || w.asked(defaultKubectl) != 1 || w.asked(defaultKubectl+".sha256") != 1 {
		t.Errorf("cached at %q after requests %v", cached, w.requests)
	}
	dir, err := w.PathDir(path)
	must(t, err)
	if children, _ := os.ReadDir(dir); len(children) != 1 || read(t, dir+"/kubectl") != read(t, path) {
		t.Errorf("the directory for PATH holds %v", children)
	}
}

func TestDamageIsNoticedAndReplaced(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"truncated":      func(path string) error { return os.Truncate(path, 3) },
		"same size":      func(path string) error { return os.WriteFile(path, []byte("KUBECTL of "+defaultDir), 0o755) },
		"not executable": func(path string) error { return os.Chmod(path, 0o644) },
		"gone":           os.Remove,
		"a directory":    func(path string) error { return errors.Join(os.Remove(path), os.Mkdir(path, 0o755)) },
		"record garbled": func(path string) error { return os.Truncate(entry(path).recordPath(), 5) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.hostBinary(defaultDir, "kubectl")
			r := w.resolved("")
			must(t, damage(w.expect(r, "kubectl", "kubectl of "+defaultDir)))
			if _, ok := w.cached(r, "kubectl"); ok {
				t.Error("it passes for sound")
			}
			path := w.expect(r, "kubectl", "kubectl of "+defaultDir)
			must(t, os.Chtimes(path, time.Now(), time.Now())) // as restoring a CI cache does
			w.expect(r, "kubectl", "kubectl of "+defaultDir)
			if n := w.asked(defaultKubectl); n != 2 {
				t.Errorf("downloaded %d times, want 2", n)
			}
		})
	}
}

func TestTestBinariesComeFromTheirTarball(t *testing.T) {
	w := newWorld(t)
	w.host(defaultDir+"/"+tests.tarball(), targz(t, map[string]string{
		"kubernetes/test/bin/ginkgo": "G", "kubernetes/test/bin/e2e.test": "E",
	}))
	r := w.resolved("")
	_, err := w.Binaries(t.Context(), r, "ginkgo", "e2e.test", "kubemark")
	expectError(t, err, events.Infrastructure, "no source has kubemark of")
	if ginkgo, suite := w.expect(r, "ginkgo", "G"), w.expect(r, "e2e.test", "E"); filepath.Dir(ginkgo) != filepath.Dir(suite) {
		t.Errorf("%s is not beside %s", ginkgo, suite)
	}
	if n := w.asked(defaultDir + "/" + tests.tarball()); n != 1 {
		t.Errorf("downloaded %d times", n)
	}
}

func TestSourcesArePassedOverWithOneLineEach(t *testing.T) {
	w := newWorld(t)
	closed := httptest.NewServer(nil)
	closed.Close()
	w.ReleaseURL, w.Sources = closed.URL, []Source{Official, Module, Conda}
	_, err := w.Binaries(t.Context(), w.resolved(""), "kubectl", "kubelet")
	for _, reason := range []string{"unreachable", "go is not installed", "conda are not installed"} {
		expectError(t, err, events.Infrastructure, reason)
	}
	if n := strings.Count(w.warnings.String(), "\n"); n != 2 {
		t.Errorf("want two lines:\n%s", &w.warnings)
	}

	shared := write(t, t.TempDir()+"/kubectl", "from conda")
	write(t, w.bin+"/mamba", script(`echo "$@" >> "$0.args"; [ $1 = create ] || exit; mkdir -p "$4/bin"; ln -s `+shared+` "$4/bin/"`))
	w.expect(w.resolved("v1.33.4"), "kubectl", "from conda")
	write(t, shared, "changed in conda's cache")
	w.expect(w.resolved("v1.33.4"), "kubectl", "from conda")
	args := read(t, w.bin+"/mamba.args")
	if !strings.Contains(args, " -c conda-forge --override-channels --no-deps kubernetes-client==1.33.4\nenv remove ") {
		t.Errorf("mamba was called as:\n%s", args)
	}
}

func TestUnknownBinary(t *testing.T) {
	w := newWorld(t)
	_, err := w.Binaries(t.Context(), w.resolved(""), "kubectl", "kube-apisever")
	expectError(t, err, events.Usage, `did you mean "kube-apiserver"`)
}

func TestListAndPrune(t *testing.T) {
	w := newWorld(t)
	paths := map[string]string{}
	for _, name := range []string{"e2e.test", "ginkgo", "kubectl"} {
		w.hostBinary(defaultDir, name)
		paths[name] = w.expect(w.resolved(""), name, name+" of "+defaultDir)
		must(t, os.Chtimes(entry(paths[name]).recordPath(), time.Time{}, time.Now().Add(-48*time.Hour)))
	}
	_, err := w.Binaries(t.Context(), w.resolved(""), "kubectl", "ginkgo")
	must(t, err)
	write(t, paths["ginkgo"], "damaged")
	foreign := write(t, filepath.Join(w.cache().root, "hack", "e2e-internal", "kubectl"), "not ours")
	abandoned := write(t, filepath.Join(w.cache().root, ".work", "killed", "half"), "half")

	names := func(items []Item, err error) (text string) {
		must(t, err)
		for _, item := range items {
			text += item.Name + map[bool]string{true: "! ", false: " "}[item.Damaged]
		}
		return text
	}
	got := []string{
		names(w.List(t.Context())), names(w.Prune(t.Context(), 24*time.Hour)), names(w.Prune(t.Context(), 0)), names(w.List(t.Context())),
	}
	if want := "e2e.test ginkgo! kubectl |e2e.test ginkgo! |kubectl |"; strings.Join(got, "|") != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if !isFile(foreign) || isFile(abandoned) || isDir(filepath.Dir(paths["kubectl"])) {
		t.Error("removed a file that is not ours, or kept one that is")
	}
}
