package kind

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
)

func TestMain(m *testing.M) { os.Exit(deployertest.Main(m, Definition().Roles...)) }

// fake is a machine whose only engines are scripts. The real ones are tested in test/kind.
type fake struct {
	deployer
	ref deployers.Ref
	dir string // $FAKE to the scripts, which also append their calls to $FAKE/calls
}

// newFake takes the body of each engine's script, by name.
func newFake(t *testing.T, engines map[string]string) fake {
	t.Helper()
	dir := t.TempDir()
	for name, body := range engines {
		write(t, filepath.Join(dir, "bin", name), "#!/bin/sh\nPATH=/usr/bin:/bin\necho \"$*\" >>$FAKE/calls\n"+body+"\n")
	}
	t.Setenv("PATH", filepath.Join(dir, "bin"))
	host := deployertest.Host(t)
	host.Env = []string{"PATH=" + filepath.Join(dir, "bin"), "FAKE=" + dir}
	return fake{
		deployer: deployer{host: host, procRoot: dir},
		ref:      newRef(t, nil),
		dir:      dir,
	}
}

// docker is an engine that is installed, and does what the cases of a shell "case $* in" say.
func docker(cases string) map[string]string {
	return map[string]string{"docker": "case \"$*\" in\n-v) echo Docker version 28.0.0 ;;\n" + cases + "\nesac"}
}

func newRef(t *testing.T, options deployers.Options) deployers.Ref {
	return deployers.Ref{Name: "c", ID: "id1", StateDir: t.TempDir(), Options: options.WithDefaults(Definition().Options)}
}

func (f fake) calls() string { return read(filepath.Join(f.dir, "calls")) }

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(path string) string {
	data, _ := os.ReadFile(path)
	return string(data)
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}
