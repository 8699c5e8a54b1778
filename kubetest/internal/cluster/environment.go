package cluster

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
	"github.com/kubetest/kubetest/internal/environ"
	"github.com/kubetest/kubetest/internal/suggest"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/release"
)

// Environment is what every command works with: the parts that main lists, and the user's environment.
type Environment struct {
	Version   string
	Deployers []deployers.Definition
	Addons    []deployers.Addon
	Plugins   Plugins

	Env     []string
	Ledger  ledger.Ledger
	Fetcher release.Fetcher // its Store is nil if this binary has none
	// Project is the root of the working directory's git repository, else that directory.
	Project string
}

// Plugins says how executables become deployers.
type Plugins struct {
	Prefix string
	Define func(name, path string) deployers.Definition
	// Named, if set, defines the deployments that are named after a program, which they look for themselves.
	Named func(name string) (deployers.Definition, bool)
}

// Deployer is a definition, and the executable behind it if it is a plugin.
type Deployer struct {
	deployers.Definition
	Plugin string
}

// Getenv returns the value of a variable in Env.
func (e Environment) Getenv(name string) string { return environ.Get(e.Env, name) }

// Deployer finds a deployment by name: a built-in one, else a plugin on PATH.
func (e Environment) Deployer(name string) (Deployer, error) {
	for _, definition := range e.Deployers {
		if definition.Name == name {
			return Deployer{Definition: definition}, nil
		}
	}
	if e.Plugins.Named != nil {
		if definition, ok := e.Plugins.Named(name); ok {
			return Deployer{Definition: definition}, nil
		}
	}
	if path, err := exec.LookPath(e.Plugins.Prefix + name); err == nil && !strings.Contains(name, "/") {
		return Deployer{e.Plugins.Define(name, path), path}, nil
	}
	if path, found := e.pluginFiles()[name]; found {
		return Deployer{}, fmt.Errorf("the plugin %s cannot be run; try: chmod +x %s", name, shellescape.Quote(path))
	}
	names := e.DeployerNames()
	return Deployer{}, fmt.Errorf("unknown deployment %q: it is none of %s, and there is no %s%s on PATH%s",
		name, strings.Join(names, ", "), e.Plugins.Prefix, name, suggest.Hint(name, names))
}

// DeployerOf finds the deployer that made a cluster, even if its plugin has left PATH.
func (e Environment) DeployerOf(record ledger.Record) (Deployer, error) {
	if _, err := exec.LookPath(record.Plugin); err == nil {
		return Deployer{e.Plugins.Define(record.Ref.Deployment, record.Plugin), record.Plugin}, nil
	}
	return e.Deployer(record.Ref.Deployment)
}

// DeployerNames lists the built-in deployments, then the plugins on PATH.
func (e Environment) DeployerNames() []string {
	var names []string
	for _, definition := range e.Deployers {
		names = append(names, definition.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(e.pluginFiles())) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// pluginFiles returns, by deployment, the first file on PATH that is named like a plugin.
func (e Environment) pluginFiles() map[string]string {
	files := map[string]string{}
	for _, dir := range filepath.SplitList(e.Getenv("PATH")) {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if name, ok := strings.CutPrefix(entry.Name(), e.Plugins.Prefix); ok && filepath.IsAbs(dir) {
				files[name] = cmp.Or(files[name], filepath.Join(dir, entry.Name()))
			}
		}
	}
	return files
}

// Addon finds an add-on by name.
func (e Environment) Addon(name string) (deployers.Addon, error) {
	var names []string
	for _, addon := range e.Addons {
		if addon.Name == name {
			return addon, nil
		}
		names = append(names, addon.Name)
	}
	return deployers.Addon{}, fmt.Errorf("unknown add-on %q: it is none of %s%s",
		name, strings.Join(names, ", "), suggest.Hint(name, names))
}

// SilentHost is a Host for calls that are no step, and whose chatter nobody reads.
func (e Environment) SilentHost() deployers.Host {
	return deployers.Host{Log: slog.New(slog.DiscardHandler), Output: io.Discard, Env: e.PrivateEnv(), Redact: func(string) {}}
}

// PrivateEnv is the environment less what would lead a child to a cluster that is not the run's.
func (e Environment) PrivateEnv() []string {
	return slices.Clip(slices.DeleteFunc(slices.Clone(e.Env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{"KUBECONFIG", "KUBERNETES_MASTER",
			"KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "KUBETEST_CONTROL"}, name)
	}))
}

// Can reports whether a deployment, with these options, has an optional interface.
func Can[Ability any](d Deployer, options deployers.Options) bool {
	if d.New == nil {
		return false
	}
	ref := deployers.Ref{Deployment: d.Name, Options: options.WithDefaults(d.Options)}
	_, ok := deployers.As[Ability](d.New(Environment{}.SilentHost()), ref)
	return ok
}
