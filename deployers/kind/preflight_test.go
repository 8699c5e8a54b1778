package kind

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/internal/kindnode"
)

const healthy = `info*) printf '28.0.0\n%s\n%s\n' "$(uname -n)" "$FAKE" ;;`

func TestEachProblemHasItsRemedy(t *testing.T) {
	for name, c := range map[string]struct {
		engines map[string]string
		adjust  func(*fake, *deployers.Spec)
		remedy  string
		failed  bool
		misused bool
	}{
		"no engine":             {remedy: "install Docker or Podman", failed: true},
		"stopped daemon":        {engines: docker(`*) echo Cannot connect >&2; exit 1 ;;`), remedy: "systemctl start docker", failed: true},
		"the same, with exit 0": {engines: docker(`*) echo Cannot connect >&2 ;;`), remedy: "systemctl start docker", failed: true},
		"no right to it":        {engines: docker(`*) echo permission denied >&2; exit 1 ;;`), remedy: "docker group", failed: true},
		"missing image":         {engines: docker(healthy + "\nimage*) exit 1 ;;"), remedy: "docker pull docker.io/kindest/node:v1.34.3"},
		"taken name": {
			engines: docker(healthy + "\nps*) echo c-control-plane Exited ;;"), remedy: "--cluster", failed: true, misused: true,
		},
		"unusable name": {docker(healthy), func(f *fake, _ *deployers.Spec) { f.ref.Name = "My_Cluster" },
			"lower-case", true, true},
		"chosen engine is missing": {docker(healthy), func(f *fake, _ *deployers.Spec) {
			f.host.Env = append(f.host.Env, "KIND_EXPERIMENTAL_PROVIDER=podman")
		}, "install podman", true, false},
		"low inotify limit": {docker(healthy), func(f *fake, _ *deployers.Spec) {
			write(t, filepath.Join(f.procRoot, "sys/fs/inotify/max_user_instances"), "128\n")
		}, "sysctl fs.inotify.max_user_instances=1024", false, false},
		"nothing to load": {docker(healthy), func(f *fake, _ *deployers.Spec) { f.ref.Options["load"] = "app.tar" },
			"docker save -o app.tar", true, false},
		"--nodes against the file's": {docker(healthy), func(f *fake, spec *deployers.Spec) {
			f.ref.Options["config"], spec.Nodes = configFile(t, ownNodes), 3
		}, "correct the file or the flags", true, true},
		"a base image and no build": {docker(healthy), func(f *fake, _ *deployers.Spec) { f.ref.Options["base-image"] = "base" },
			"add --build", false, false},
		"a build without Docker": {map[string]string{"podman": "echo podman version 5.0.0"}, func(f *fake, spec *deployers.Spec) {
			f.ref.Name, spec.SourceTree = "", "/k"
		}, "KIND_EXPERIMENTAL_PROVIDER=docker", true, false},
	} {
		t.Run(name, func(t *testing.T) {
			f, spec := newFake(t, c.engines), deployers.Spec{Version: "v1.34.3"}
			if c.adjust != nil {
				c.adjust(&f, &spec)
			}
			findings := slices.DeleteFunc(f.Preflight(t.Context(), f.ref, spec), func(check deployers.Check) bool {
				return check.Remedy == "" && !check.Failed || check.Name == "disk space" // that of the real machine
			})
			if len(findings) != 1 || !strings.Contains(findings[0].Remedy, c.remedy) ||
				findings[0].Failed != c.failed || findings[0].Misused != c.misused {
				t.Errorf("got %+v, want one finding with the remedy %q", findings, c.remedy)
			}
		})
	}
}

func TestLittleDisk(t *testing.T) {
	for _, c := range []struct {
		gib            uint64
		warned, failed bool
	}{{1, true, true}, {5, true, false}, {8, false, false}} {
		if check := checkDisk("/x", c.gib<<30, 3); (check.Remedy != "") != c.warned || check.Failed != c.failed {
			t.Errorf("%d GiB: %+v", c.gib, check)
		}
	}
}

func TestPodmanInDockersNameIsPodman(t *testing.T) {
	const podman = "echo podman version 5.0.0"
	f := newFake(t, map[string]string{"docker": podman, "podman": podman})
	if engine, err := kindnode.Detect(t.Context(), f.host.Env); err != nil || engine.Name != "podman" {
		t.Errorf("got %q, %v", engine.Name, err)
	}
}
