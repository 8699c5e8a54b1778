// Package prow runs the old kubetest's command lines against a stand-in Kubernetes
// tree, whose scripts record how they were called.
package prow

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

const (
	newer = "v1.35.0-alpha.1.7+0123456789abcd"
	older = "v1.34.2-2+fedcba98765432"
)

// recorder notes its call in DIR/calls, and then does what DIR/hooks says for its name.
const recorder = `#!/usr/bin/env bash
name=${0##*/}
calls=(DIR/calls/*.args)
[[ -e ${calls[0]} ]] || calls=()
printf -v call 'DIR/calls/%03d' "${#calls[@]}"
env -0 >"$call.env"
printf '%s\0' "$name" "$PWD" "$@" >"$call.args"
[[ ! -e DIR/hooks/$name ]] || source "DIR/hooks/$name"
`

func treeScripts() []string {
	return []string{
		"hack/e2e-internal/e2e-up.sh", "hack/e2e-internal/e2e-status.sh", "hack/e2e-internal/e2e-down.sh", "hack/ginkgo-e2e.sh",
		"cluster/kubectl.sh", "cluster/log-dump/log-dump.sh", "cluster/gce/list-resources.sh",
		"test/kubemark/start-kubemark.sh", "test/kubemark/stop-kubemark.sh",
	}
}

// world is a Prow pod, with recording stand-ins for gcloud, go and make.
type world struct {
	*clitest.Sandbox
	t    *testing.T
	root string
}

func newWorld(t *testing.T) *world {
	t.Parallel()
	s := clitest.New(t)
	w := &world{Sandbox: s, t: t, root: filepath.Dir(s.Dir)}
	w.Env = slices.DeleteFunc(w.Env, func(entry string) bool {
		return !strings.HasPrefix(entry, "KUBETEST_") && !strings.HasPrefix(entry, "PATH=")
	})
	w.Env = append(w.Env, "HOME="+w.root+"/user", "USER=prow", "GOPATH="+w.root+"/go",
		"KUBETEST_CACHE="+w.root+"/cache", "KUBETEST_SOURCES=release")
	w.Write(w.root+"/calls/.keep", "")
	w.Write(w.root+"/user/.ssh/google_compute_engine.pub", "ssh-ed25519 AAAAkey prow\n")
	for _, tool := range []string{"gcloud", "go", "make"} {
		w.program(filepath.Join(w.Bin, tool))
	}
	w.hook("e2e-up.sh", `echo "made by the scripts" >"$KUBECONFIG"`)
	w.hook("kubectl.sh", `echo "kind: NodeList"`)
	w.hook("list-resources.sh", `echo "[ instances ]"`)
	w.hook("gcloud", `case "$*" in
		*describe-from-family*) echo image-v7;;
		*addresses*) echo 192.0.2.1;;
		*natIP*) echo 192.0.2.2;;
		*networkIP*) echo 10.0.0.2;;
		*instance-groups*) echo "${GROUPS_MADE:-}";;
	esac`)
	w.serveReleases()
	return w
}

func (w *world) script() string { return strings.ReplaceAll(recorder, "DIR", w.root) }

func (w *world) program(path string) string { return w.Write(path, w.script()) }

func (w *world) hook(name, body string) { w.Write(w.root+"/hooks/"+name, body+"\n") }

// enterCheckout makes the working directory a Kubernetes checkout in GOPATH.
func (w *world) enterCheckout() {
	w.Dir = w.root + "/go/src/k8s.io/kubernetes"
	for _, name := range treeScripts() {
		w.program(name)
	}
	w.Write("go.mod", "module k8s.io/kubernetes\n")
	w.Write("hack/lib/version.sh", "kube::version::get_version_vars() { KUBE_GIT_VERSION=v1.36.0-dirty; }\n")
	w.Write("test/e2e_node/runner/remote/run_remote.go", "package main\n")
}

// serveReleases stands in for the release host.
func (w *world) serveReleases() {
	files := map[string][]byte{"/ci/latest.txt": []byte(newer), "/ci/k8s-stable1.txt": []byte(older)}
	platform := runtime.GOOS + "-" + runtime.GOARCH
	for _, version := range []string{newer, older} {
		scripts := map[string]string{"version": version}
		for _, name := range treeScripts() {
			scripts[name] = w.script()
		}
		for name, content := range map[string]map[string]string{
			"":                                scripts,
			"-src":                            {"go.mod": "module k8s.io/kubernetes\n"},
			"-client-" + platform:             {"client/bin/kubectl": w.script()},
			"-test-" + platform:               {"test/bin/e2e.test": "", "test/bin/ginkgo": ""},
			"-test-portable":                  {"test/e2e/testing-manifests/pod.yaml": ""},
			"-server-linux-" + runtime.GOARCH: {"server/bin/kubelet": ""},
		} {
			path, data := "/ci/"+version+"/kubernetes"+name+".tar.gz", w.tarball(content)
			files[path], files[path+".sha256"] = data, fmt.Appendf(nil, "%x", sha256.Sum256(data))
		}
	}
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if data, ok := files[r.URL.Path]; ok {
			_, _ = reply.Write(data)
		} else {
			http.NotFound(reply, r)
		}
	}))
	w.t.Cleanup(server.Close)
	w.Env = append(w.Env, "KUBETEST_RELEASE_URL="+server.URL)
}

func (w *world) tarball(files map[string]string) []byte {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	for name, content := range files {
		if err := archive.WriteHeader(&tar.Header{Name: "kubernetes/" + name, Mode: 0o755, Size: int64(len(content))}); err != nil {
			w.t.Fatal(err)
		}
		_, _ = archive.Write([]byte(content)) // memory takes it
	}
	_, _ = archive.Close(), zipper.Close()
	return packed.Bytes()
}

// job returns a command line as the scenario script makes it, in a project of its own.
func job(more ...string) []string {
	return append([]string{
		"--dump=out", "--gcp-service-account=/keys/robot.json", "--provider=gce", "--cluster=c1", "--gcp-network=c1",
		"--gcp-project=p1", "--gcp-zone=us-west1-a",
	}, more...)
}

// call is one recorded call of a script or a tool.
type call struct {
	t         *testing.T
	name, dir string
	args, env []string
}

func (w *world) calls(name string) (calls []call) {
	paths, _ := filepath.Glob(w.root + "/calls/*.args")
	for _, path := range paths {
		fields := strings.Split(strings.TrimSuffix(w.Read(path), "\x00"), "\x00")
		if len(fields) >= 2 && (name == "" || fields[0] == name) {
			env := strings.Split(w.Read(strings.TrimSuffix(path, "args")+"env"), "\x00")
			calls = append(calls, call{w.t, fields[0], fields[1], fields[2:], env})
		}
	}
	return calls
}

func (w *world) last(name string) call {
	w.t.Helper()
	calls := w.calls(name)
	if len(calls) == 0 {
		w.t.Fatalf("%s was not called", name)
	}
	return calls[len(calls)-1]
}

func (w *world) forget() {
	paths, _ := filepath.Glob(w.root + "/calls/[0-9]*")
	for _, path := range paths {
		_ = os.Remove(path)
	}
}

// expectScripts checks the order of the tree's scripts, kubectl.sh aside.
func (w *world) expectScripts(want ...string) {
	w.t.Helper()
	var got []string
	for _, c := range w.calls("") {
		if name, ok := strings.CutSuffix(c.name, ".sh"); ok && name != "kubectl" {
			got = append(got, name)
		}
	}
	expect(w.t, "scripts", got, want...)
}

// steps returns the cases of junit_runner.xml, marked with ! if they failed and with ? if they were skipped.
func (w *world) steps() (names []string) {
	w.t.Helper()
	var report struct {
		Cases []struct {
			Name    string    `xml:"name,attr"`
			Failure *struct{} `xml:"failure"`
			Error   *struct{} `xml:"error"`
			Skipped *struct{} `xml:"skipped"`
		} `xml:"testsuite>testcase"`
	}
	if err := xml.Unmarshal([]byte(w.Read("out/junit_runner.xml")), &report); err != nil {
		w.t.Fatal(err)
	}
	for _, c := range report.Cases {
		if c.Failure != nil || c.Error != nil {
			c.Name += "!"
		} else if c.Skipped != nil {
			c.Name += "?"
		}
		names = append(names, c.Name)
	}
	return names
}

func (w *world) expectSteps(some ...string) {
	w.t.Helper()
	rest := w.steps()
	for _, name := range some {
		i := slices.Index(rest, name)
		if i < 0 {
			w.t.Fatalf("the steps %q lack %q, in the order of %q", w.steps(), name, some)
		}
		rest = rest[i+1:]
	}
}

func expect(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func (c call) getenv(name string) string {
	for _, entry := range c.env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// expectEnv takes NAME= for a variable that must not be set.
func (c call) expectEnv(entries ...string) call {
	c.t.Helper()
	for _, entry := range entries {
		if name, want, _ := strings.Cut(entry, "="); c.getenv(name) != want {
			c.t.Errorf("%s got %s=%s, want %s", c.name, name, c.getenv(name), want)
		}
	}
	return c
}

func (c call) expectArgs(want ...string) call {
	c.t.Helper()
	expect(c.t, c.name+"'s arguments", c.args, want...)
	return c
}

func (c call) expectDir(want string) call {
	c.t.Helper()
	expect(c.t, c.name+"'s directory", []string{c.dir}, want)
	return c
}
