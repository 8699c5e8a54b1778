package run

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/internal/suggest"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/release"
)

// Machine is what every command works with: the parts that main lists, and the user's environment.
type Machine struct {
	Version   string
	Deployers []deployers.Definition
	Addons    []deployers.Addon
	Plugins   Plugins

	Env     []string
	Ledger  ledger.Ledger
	Fetcher release.Fetcher // its Store is nil if this binary has none
}

// Plugins says how executables become deployers.
type Plugins struct {
	Prefix string
	Define func(name, path string) deployers.Definition
}

// Deployer is a definition, and the executable behind it if it is a plugin.
type Deployer struct {
	deployers.Definition
	Plugin string
}

// Getenv returns the value of a variable in Env.
func (m Machine) Getenv(name string) string { return deployers.Host{Env: m.Env}.Getenv(name) }

// Deployer finds a deployment by name: a built-in one, else a plugin on PATH.
func (m Machine) Deployer(name string) (Deployer, error) {
	for _, definition := range m.Deployers {
		if definition.Name == name {
			return Deployer{Definition: definition}, nil
		}
	}
	if path, err := exec.LookPath(m.Plugins.Prefix + name); err == nil && !strings.Contains(name, "/") {
		return Deployer{m.Plugins.Define(name, path), path}, nil
	}
	if path, found := m.pluginFiles()[name]; found {
		return Deployer{}, fmt.Errorf("the plugin %s cannot be run; try: chmod +x %s", name, shellescape.Quote(path))
	}
	names := m.DeployerNames()
	return Deployer{}, fmt.Errorf("unknown deployment %q: it is none of %s, and there is no %s%s on PATH%s",
		name, strings.Join(names, ", "), m.Plugins.Prefix, name, suggest.Hint(name, names))
}

// DeployerOf finds the deployer that made a cluster, even if its plugin has left PATH.
func (m Machine) DeployerOf(record ledger.Record) (Deployer, error) {
	if _, err := exec.LookPath(record.Plugin); err == nil {
		return Deployer{m.Plugins.Define(record.Ref.Deployment, record.Plugin), record.Plugin}, nil
	}
	return m.Deployer(record.Ref.Deployment)
}

// DeployerNames lists the built-in deployments, then the plugins on PATH.
func (m Machine) DeployerNames() []string {
	var names []string
	for _, definition := range m.Deployers {
		names = append(names, definition.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(m.pluginFiles())) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// pluginFiles returns, by deployment, the first file on PATH that is named like a plugin.
func (m Machine) pluginFiles() map[string]string {
	files := map[string]string{}
	for _, dir := range filepath.SplitList(m.Getenv("PATH")) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if name, ok := strings.CutPrefix(entry.Name(), m.Plugins.Prefix); ok && filepath.IsAbs(dir) {
				files[name] = cmp.Or(files[name], filepath.Join(dir, entry.Name()))
			}
		}
	}
	return files
}

// Addon finds an add-on by name.
func (m Machine) Addon(name string) (deployers.Addon, error) {
	var names []string
	for _, addon := range m.Addons {
		if addon.Name == name {
			return addon, nil
		}
		names = append(names, addon.Name)
	}
	return deployers.Addon{}, fmt.Errorf("unknown add-on %q: it is none of %s%s", name, strings.Join(names, ", "), suggest.Hint(name, names))
}

// SilentHost is a Host for calls that are no step, and whose chatter nobody reads.
func (m Machine) SilentHost() deployers.Host {
	return deployers.Host{Log: slog.New(slog.DiscardHandler), Output: io.Discard, Env: m.privateEnv(), Redact: func(string) {}}
}

// privateEnv is the environment less what would lead a child to a cluster that is not the run's.
func (m Machine) privateEnv() []string {
	return slices.Clip(slices.DeleteFunc(slices.Clone(m.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"KUBECONFIG", "KUBERNETES_MASTER", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "KUBETEST_CONTROL"}, name)
	}))
}

// implements reports whether a deployment's deployer has an optional interface.
func implements[Optional any](d Deployer) bool {
	if d.New == nil {
		return false
	}
	_, ok := d.New(Machine{}.SilentHost()).(Optional)
	return ok
}

// CanAttach reports whether the deployment can be tested without --up.
func (d Deployer) CanAttach() bool { return implements[deployers.Attacher](d) }

// CanFind reports whether a sweep can search the deployment's cloud.
func (d Deployer) CanFind() bool { return implements[deployers.Finder](d) }

// CanListResources reports whether the deployment supports the leak check.
func (d Deployer) CanListResources() bool { return implements[deployers.ResourceLister](d) }
