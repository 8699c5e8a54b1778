package deployers

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// EnvtestBinaries names the binaries that controller-runtime's envtest runs.
func EnvtestBinaries() []string { return []string{"etcd", "kube-apiserver", "kubectl"} }

// EnvtestAssets links EnvtestBinaries into dir, and returns the NAME=VALUE entries that
// lead envtest there. They include every variable with which it could be led elsewhere.
func EnvtestAssets(dir string, binaries map[string]string) ([]string, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	env := []string{"KUBEBUILDER_ASSETS=" + dir}
	for _, name := range EnvtestBinaries() {
		if binaries[name] == "" {
			return nil, fmt.Errorf("no binary was given for %s", name)
		}
		link := filepath.Join(dir, name)
		if err := os.Remove(link); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err := os.Symlink(binaries[name], link); err != nil {
			return nil, err
		}
		env = append(env, "TEST_ASSET_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))+"="+link)
	}
	return env, nil
}
