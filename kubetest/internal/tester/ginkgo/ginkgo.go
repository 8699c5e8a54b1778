// Package ginkgo is the tester for a Ginkgo v2 suite of any version. It knows the
// suite's JSON report, its verbose output and its focus patterns, and embeds the CLI.
package ginkgo

import (
	"sync"

	"github.com/kubetest/kubetest/kubetest/internal/tester/driver"
	"github.com/kubetest/kubetest/kubetest/internal/tester/testbin"
	"github.com/kubetest/kubetest/kubetest/internal/tester/testflag"
)

// The descriptions of upstream's suites.
const (
	E2EDescription  = "Kubernetes e2e suite"
	nodeDescription = "E2eNode Suite"
)

// Suite is a compiled Ginkgo suite.
type Suite struct {
	Program testbin.Program
	Args    testflag.Args
	// CLI runs the suite in several processes. The default is the embedded one.
	CLI string
	// WorkDir is private scratch space. It holds sockets, so its path must be short.
	WorkDir string
	// DefaultProcs is 1 unless set. A suite that sets it has specs that mostly wait.
	DefaultProcs int
	// Entry, if set, is the Go test that calls RunSpecs. It takes the suite's
	// place if, even with a cluster, it ends well without the call, as when it skips itself.
	Entry driver.Tester

	filter  driver.Filter
	listing *listing
	index   titleIndex
	tooOld  sync.Once
}
