package helm

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, file, text string) {
	t.Helper()
	check(t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), 0o644)))
}

func TestChartsComeFromARepositoryAtTheirLockedVersion(t *testing.T) {
	path, err := Find(nil)
	if err != nil {
		t.Skip(err)
	}
	ctx, dir := t.Context(), t.TempDir()
	write(t, dir+"/kubeconfig", "{apiVersion: v1, kind: Config, current-context: none}")
	env := append(os.Environ(), "HELM_CACHE_HOME="+dir, "HELM_CONFIG_HOME="+dir, "HELM_DATA_HOME="+dir)
	p := Packer{Program{Path: path, Kubeconfig: dir + "/kubeconfig", Env: env, Output: io.Discard}, dir + "/packed"}
	repository := httptest.NewServer(http.FileServer(http.Dir(p.Dir)))
	defer repository.Close()

	index := "apiVersion: v1\nentries:\n  db:\n"
	write(t, dir+"/db/templates/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: 'db-{{ .Chart.Version }}'}}")
	for _, version := range []string{"1.1.0", "1.2.0", "2.0.0"} {
		write(t, dir+"/db/Chart.yaml", "{apiVersion: v2, name: db, version: "+version+"}")
		archive, _, err := p.Pack(ctx, Chart{Ref: dir + "/db"})
		check(t, err)
		index += fmt.Sprintf("  - {apiVersion: v2, name: db, version: %s, urls: [%s]}\n", version, filepath.Base(archive))
	}
	write(t, p.Dir+"/index.yaml", index)
	expect := func(chart Chart, want string) {
		t.Helper()
		archive, _, err := p.Pack(ctx, chart)
		check(t, err)
		rendered, err := p.Template(ctx, Release{"default", "r"}, archive, Values{}, Rendering{KubeVersion: "v1.34.0"})
		if check(t, err); !strings.Contains(string(rendered), want) {
			t.Errorf("%v lacks %s:\n%s", chart, want, rendered)
		}
	}
	needs := func(version string) string {
		return fmt.Sprintf("dependencies: [{name: db, version: %s, repository: '%s'}]", version, repository.URL)
	}
	expect(Chart{Ref: "db", Repo: repository.URL, Version: "1.x"}, "db-1.2.0")
	write(t, dir+"/shop/Chart.lock", needs("1.1.0"))
	for allowed, want := range map[string]string{"1.x": "db-1.1.0", "2.0.0": "db-2.0.0"} { // the lock is out of date for the second
		write(t, dir+"/shop/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n"+needs(allowed))
		expect(Chart{Ref: dir + "/shop"}, want)
	}

	if _, _, err := p.Pack(ctx, Chart{Ref: "absent", Repo: repository.URL}); err == nil || events.ClassOf(err, "") != "" {
		t.Errorf("a chart that the repository lacks gave %v", err)
	}
	repository.Close()
	expect(Chart{Ref: dir + "/shop"}, "db-")
	if _, _, err := p.Pack(ctx, Chart{Ref: "db", Repo: repository.URL}); events.ClassOf(err, "") != events.Infrastructure {
		t.Errorf("a repository that is down gave %v", err)
	}
}
