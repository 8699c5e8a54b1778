package command

import (
	"crypto/rand"
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/deployers"
)

//go:embed go.sh
var goWrapper []byte

// WrapGo writes the script that stands in for go to a directory, which is then a Command's Wrappers.
func WrapGo(dir string) error {
	return os.WriteFile(filepath.Join(dir, "go"), goWrapper, 0o700)
}

// honestGoTest returns env such that "go test" executes, and says what it skipped, however it is reached.
// Its cache is keyed by GODEBUG, in which an unknown setting does nothing. That also holds for a go that is
// called by its path. GOFLAGS would not do: a Makefile's "go build $(GOFLAGS)" refuses test flags.
func honestGoTest(env []string, wrappers string) []string {
	host := deployers.Host{Env: env}
	env = append(slices.Clone(env), "GODEBUG="+strings.TrimPrefix(host.Getenv("GODEBUG")+",kubetestrun="+rand.Text(), ","))
	path := host.Getenv("PATH")
	hasGo := slices.ContainsFunc(filepath.SplitList(path), func(dir string) bool {
		_, err := exec.LookPath(filepath.Join(dir, "go"))
		return err == nil
	})
	if hasGo { // a script that looks for go must not find one that leads nowhere
		env = append(env, "PATH="+wrappers+string(os.PathListSeparator)+path)
	}
	return env
}
