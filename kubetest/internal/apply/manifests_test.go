package apply

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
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

func configMap(name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: %s\n", name)
}

func namesIn(t *testing.T, c Cluster, path string) string {
	objects, err := c.readManifests(t.Context(), path)
	if err != nil {
		return err.Error()
	}
	var names []string
	for _, o := range objects {
		names = append(names, o.GetName())
	}
	return strings.Join(names, " ")
}

func TestManifestsAreReadAsPeopleSaveThem(t *testing.T) {
	plain := "---\n# nothing\n---\n" + configMap("a") + "--- # next\n" + configMap("é") + "---\n"
	windows := strings.ReplaceAll(plain, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	check(t, err)
	asJSON := func(name string) string {
		return `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "` + name + `"}}`
	}
	c := Cluster{Dir: t.TempDir()}
	for text, want := range map[string]string{
		plain: "a é", windows: "a é", "\ufeff" + plain: "a é", wide: "a é",
		asJSON("a") + "\n" + asJSON("b"): "a b",
		`{"apiVersion": "v1", "kind": "List", "items": [` + asJSON("a") + "," + asJSON("b") + "]}": "a b",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n---\n" + configMap("b"):           "a b",
		"":                              "it holds no objects",
		"replicas: 3\n":                 "m.yaml: document 1: it needs an apiVersion and a kind",
		configMap("a") + "---\n- a\n":   "document 2: ",
		configMap("a") + "\tdata: {\n":  "line 5",
		configMap(`""`):                 "needs a metadata.name",
		configMap("a") + "data: {n: 1}": "ConfigMap a: json: cannot unmarshal",
		"{apiVersion: v1, kind: SecretList, items: [{metadata: {name: a}}]}\n---\n{apiVersion: v1, kind: List, items: null}": "a",
		configMap("../secrets/a"): "may not hold /",
	} {
		write(t, c.Dir+"/m.yaml", text)
		if got := namesIn(t, c, "m.yaml"); !strings.Contains(got, want) {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestDirectoriesAndURLs(t *testing.T) {
	c := Cluster{Dir: t.TempDir()}
	for file, name := range map[string]string{"a.yaml": "a", "b/c.yml": "c", "README.md": "no", ".git/d.yaml": "no", ".#a.yaml": "no"} {
		write(t, filepath.Join(c.Dir, "all", file), configMap(name))
	}
	if got := namesIn(t, c, "all"); got != "a c" || NeedsKubectl(c.Dir, "all") {
		t.Errorf("the directory gave %q", got)
	}
	write(t, c.Dir+"/all/b/kustomization.yaml", "")
	for path, want := range map[string]bool{
		"all": true, "all/b/kustomization.yaml": true, "all/a.yaml": false,
		"https://example.com/org/repo//config?ref=v1": true, "https://example.com/install.yaml?ref=v1": false,
	} {
		if NeedsKubectl(c.Dir, path) != want || Check(c.Dir, path) != nil {
			t.Errorf("%s: want NeedsKubectl to be %t, and no error from Check", path, want)
		}
	}
	if Check(c.Dir, "absent") == nil {
		t.Error("an absent path passes")
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, strings.Repeat("# padding\n", 200_000), configMap("remote"))
	}))
	defer server.Close()
	if got := namesIn(t, c, server.URL+"/install.yaml"); got != "remote" {
		t.Errorf("the URL gave %q", got)
	}
}
