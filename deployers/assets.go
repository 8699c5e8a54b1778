package deployers

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// EnvtestBinaries names the binaries that controller-runtime's envtest runs.
func EnvtestBinaries() []string { return []string{"etcd", "kube-apiserver", "kubectl"} }

// keepOutput starts a server. Unless the suite asks for its output, envtest discards that, and with it the reason why
// the server did not start. The script sends it to the run directory instead.
const keepOutput = `#!/bin/sh
if [ /dev/stderr -ef /dev/null ] && [ -n "$ARTIFACTS" ] && mkdir -p "$ARTIFACTS/logs/envtest"; then
	exec 2>>"$ARTIFACTS/logs/envtest/%s-$$.log"
fi
exec %s "$@"
`

// EnvtestAssets puts EnvtestBinaries into dir, and returns the NAME=VALUE entries that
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
		var err error
		if name == "kubectl" {
			err = os.Symlink(binaries[name], link)
		} else {
			err = os.WriteFile(link, fmt.Appendf(nil, keepOutput, name, shellescape.Quote(binaries[name])), 0o700)
		}
		if err != nil {
			return nil, err
		}
		env = append(env, "TEST_ASSET_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))+"="+link)
	}
	return env, nil
}
