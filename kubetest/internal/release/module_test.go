package release

import (
	"archive/zip"
	"bytes"
	"os"
	"testing"

	"github.com/kubetest/kubetest/signals/proc"
)

// hostModule adds a module to the world's host, which then serves as a module proxy.
func (w *world) hostModule(path, version string, files map[string]string) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, content := range files {
		file, err := archive.Create(path + "@" + version + "/" + name)
		must(w.t, err)
		_, err = file.Write([]byte(content))
		must(w.t, err)
	}
	must(w.t, archive.Close())
	at := path + "/@v/" + version
	w.host(at+".info", `{"Version": "`+version+`"}`)
	w.host(at+".mod", files["go.mod"])
	w.host(at+".zip", packed.String())
}

func TestModuleBuildIsStampedWhateverTheUsersSettings(t *testing.T) {
	w := newWorld(t)
	w.hostModule("k8s.io/kubernetes", "v1.99.1", map[string]string{
		"go.mod": "module k8s.io/kubernetes\ngo 1.24\nrequire k8s.io/component-base v0.0.0\n" +
			"replace k8s.io/component-base => ./staging/src/k8s.io/component-base\n",
		"cmd/kubectl/main.go": "package main\nimport \"k8s.io/component-base/version\"\nfunc main() { println(version.Get()) }\n",
	})
	w.hostModule("k8s.io/component-base", "v0.99.1", map[string]string{
		"go.mod": "module k8s.io/component-base\ngo 1.24\n",
		"version/version.go": "package version\nvar gitVersion, gitMinor string\n" +
			"func Get() string { return gitVersion + \" \" + gitMinor }\n",
	})
	modules := t.TempDir()
	w.Sources = []Source{Conda, Module}
	w.Env = append(os.Environ(), "GOPROXY="+w.ReleaseURL, "GOSUMDB=off", "GOMODCACHE="+modules,
		"GOFLAGS=-mod=vendor -race", "GOWORK=/absent/go.work", "GOOS=windows")
	// A toolchain that go fetched for itself would be looked for in the empty module cache.
	goroot, err := proc.Text(t.Context(), proc.Command{Path: "go", Args: []string{"env", "GOROOT"}})
	must(t, err)
	w.Env = append(w.Env, "PATH="+goroot+"/bin", "MAMBA_EXE=", "CONDA_EXE=")
	defer func() { // its files are read-only
		must(t, proc.Run(t.Context(), proc.Command{
			Path: "go", Args: []string{"clean", "-modcache"}, Dir: "/", Env: w.environ("GOFLAGS=", "GOWORK=off", "GOTOOLCHAIN=local"),
		}))
	}()

	paths, err := w.Binaries(t.Context(), w.resolved("v1.99.1"), "kubectl")
	must(t, err)
	var output bytes.Buffer
	must(t, proc.Run(t.Context(), proc.Command{Path: paths["kubectl"], Output: &output}))
	if output.String() != "v1.99.1 99\n" {
		t.Errorf("kubectl printed %q", &output)
	}
}
