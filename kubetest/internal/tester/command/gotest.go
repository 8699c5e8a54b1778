package command

import (
	"crypto/rand"
	_ "embed"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/variables"
)

//go:embed go.sh
var goWrapper string

// WrapGo writes the script that stands in for go to a directory, which is then a Command's Wrappers.
func WrapGo(dir string) error {
	return driver.WriteScript(filepath.Join(dir, "go"), goWrapper)
}

// honestGoTest returns env such that "go test" executes, and says what it skipped, also if it is called by its path.
// Its cache is keyed by GODEBUG, in which an unknown setting does nothing, and other go commands ignore -test.v in GOFLAGS.
func honestGoTest(env variables.Set, wrappers string) []string {
	env = append(slices.Clone(env),
		"GODEBUG="+strings.TrimPrefix(env.Get("GODEBUG")+",kubetestrun="+rand.Text(), ","),
		"GOFLAGS="+strings.TrimSpace("-test.v "+env.GoSetting("GOFLAGS")))
	path := env.Get("PATH")
	hasGo := slices.ContainsFunc(filepath.SplitList(path), func(dir string) bool {
		_, err := exec.LookPath(filepath.Join(dir, "go"))
		return err == nil
	})
	if hasGo { // a script that looks for go must not find one that leads nowhere
		env = append(env, "PATH="+wrappers+string(os.PathListSeparator)+path)
	}
	return env
}
