package release

import (
	"archive/tar"
	"os"
	"path/filepath"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
)

const serverTarball = "kubernetes-server-linux-amd64.tar.gz"

func TestTreeHoldsTheTarballsOfTheClustersMachines(t *testing.T) {
	w := newWorld(t)
	w.Env = append(w.Env, "KUBERNETES_SERVER_ARCH=s390x", "KUBERNETES_NODE_PLATFORM=windows", "KUBERNETES_NODE_ARCH=amd64")
	w.host("release/v1.33.4/kubernetes-server-linux-s390x.tar.gz", "server")
	w.host("release/v1.33.4/kubernetes-node-windows-amd64.tar.gz", "node")
	root, err := w.Tree(t.Context(), w.hostTree("v1.33.4"), t.TempDir()+"/kubernetes", false)
	must(t, err)
	got := read(t, root+"/server/kubernetes-server-linux-s390x.tar.gz") + read(t, root+"/node/kubernetes-node-windows-amd64.tar.gz")
	if got != "servernode" {
		t.Errorf("the tarballs hold %q", got)
	}
}

func (w *world) hostTree(version string) Release {
	for name, files := range map[string]map[string]string{
		scriptsTarball:   {"kubernetes/version": version, "kubernetes/cluster/kube-up.sh": "up"},
		serverTarball:    {"kubernetes/server/bin/kubelet": "kubelet"},
		client.tarball(): {"kubernetes/client/bin/kubectl": "kubectl"},
		tests.tarball():  {"kubernetes/test/bin/e2e.test": "e2e"},
		portableTarball:  {"kubernetes/test/kubemark/start.sh": "start"},
		sourceTarball:    {"./go.mod": "source", "./cluster/kube-up.sh": "older"},
	} {
		w.host("release/"+version+"/"+name, targz(w.t, files))
	}
	return w.resolved(version)
}

func TestTree(t *testing.T) {
	w, dir := newWorld(t), t.TempDir()+"/kubernetes"
	r := w.hostTree("v1.33.4")
	for range 2 {
		root, err := w.Tree(t.Context(), r, dir, true)
		must(t, err)
		for name, want := range map[string]string{
			"version": "v1.33.4", "cluster/kube-up.sh": "up", "go.mod": "source", "test/kubemark/start.sh": "start",
			"platforms/" + hostPlatform + "/kubectl": "kubectl", "platforms/" + hostPlatform + "/e2e.test": "e2e",
			"server/" + serverTarball: w.files["release/v1.33.4/"+serverTarball],
		} {
			if path := filepath.Join(root, name); read(t, path) != want {
				t.Errorf("%s holds %q", path, read(t, path))
			}
		}
		must(t, os.Remove(dir+"/cluster/kube-up.sh"))
	}
	if siblings, _ := os.ReadDir(filepath.Dir(dir)); len(siblings) != 1 || w.asked("release/v1.33.4/"+scriptsTarball) != 1 {
		t.Errorf("left %v after requests %v", siblings, w.requests)
	}
}

func TestTreeKeepsTheUsersFiles(t *testing.T) {
	w, dir := newWorld(t), t.TempDir()+"/kubernetes"
	first, second := w.hostTree("v1.33.4"), w.hostTree("v1.33.5")
	mine := write(t, dir+"/notes", "mine")
	_, err := w.Tree(t.Context(), first, dir, false)
	expectError(t, err, events.Usage, "was not unpacked by kubetest")
	must(t, os.Remove(mine))

	for _, r := range []Release{first, first} {
		_, err = w.Tree(t.Context(), r, dir, false)
		must(t, err)
		write(t, mine, "mine")
	}
	_, err = w.Tree(t.Context(), second, dir, false)
	must(t, err)
	if read(t, dir+".old-1/notes") != "mine" || read(t, dir+"/version") != "v1.33.5" || isDir(dir+".old-2") {
		t.Error("the tree was not moved aside exactly once")
	}
}

func TestArchivesStayInside(t *testing.T) {
	link := func(name, to string) tar.Header {
		return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: to}
	}
	for name, c := range map[string]struct {
		headers []tar.Header
		want    string
	}{
		"parent":        {[]tar.Header{{Name: "kubernetes/../../escaped"}}, "outside the archive"},
		"absolute":      {[]tar.Header{{Name: t.TempDir() + "/escaped"}}, "outside the archive"},
		"link":          {[]tar.Header{link("kubernetes/up", ".."), {Name: "kubernetes/up/escaped"}}, "outside the archive"},
		"chained links": {[]tar.Header{link("here", "."), link("up", "here/.."), {Name: "up/escaped"}}, "escapes"},
		"hard link":     {[]tar.Header{{Typeflag: tar.TypeLink, Name: "copy", Linkname: "../neighbour"}}, "escapes"},
		"pipe":          {[]tar.Header{{Typeflag: tar.TypeFifo, Name: "pipe"}}, "not a file"},
		"too large":     {[]tar.Header{{Name: "large", Size: maxUnpacked + 1}}, "limit of 8 GiB"},
	} {
		t.Run(name, func(t *testing.T) {
			w, parent := newWorld(t), t.TempDir()
			write(t, parent+"/neighbour", "")
			r := w.hostTree("v1.33.4")
			w.host("release/v1.33.4/"+portableTarball, targz(t, nil, c.headers...))
			_, err := w.Tree(t.Context(), r, parent+"/kubernetes", false)
			expectError(t, err, events.Infrastructure, c.want)
			if left, _ := os.ReadDir(parent); len(left) != 1 {
				t.Errorf("left %v", left)
			}
		})
	}
}
