package tester

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	dsl "github.com/onsi/ginkgo/v2"

	"github.com/kubetest/kubetest/kubetest/internal/tester/ginkgo"
	"github.com/kubetest/kubetest/signals/proc"
)

const (
	// builtinName is the name of the link by which this binary becomes the built-in suite.
	builtinName        = "builtin.test"
	builtinDescription = "kubetest"
	// builtinDefault selects from the built-in suite when the user does not.
	builtinDefault = "!Slow && !Disruptive && !Flaky"
	// nodeDefault is its like for upstream's node suite.
	nodeDefault = `\[NodeConformance\]`
	// builtinProcs does not follow the number of cores, since the specs mostly wait.
	builtinProcs = 12
)

// Roles returns what main must pass to proc.Dispatch for this package.
func Roles() []proc.Role { return []proc.Role{ginkgo.Role()} }

// IsBuiltin reports whether this process was started as the built-in suite.
func IsBuiltin(argv0 string) bool { return filepath.Base(argv0) == builtinName }

// RunBuiltin acts as a Ginkgo test binary whose specs register declares, and returns its exit code.
func RunBuiltin(argv []string, register func()) int {
	testing.Init() // the Ginkgo CLI passes -test.* flags
	register()
	// The usage text would bury the error under two hundred flags.
	flag.CommandLine.Init(builtinName, flag.ContinueOnError)
	flag.CommandLine.Usage = func() {}
	if err := flag.CommandLine.Parse(argv[1:]); err != nil {
		return 2
	}
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "stray words: %q\n", flag.Args())
		return 2
	}
	if !dsl.RunSpecs(noTest{}, builtinDescription) {
		return 1
	}
	return 0
}

// noTest stands in for the testing.T of "go test".
type noTest struct{}

func (noTest) Fail() {}
