package deployers

import (
	"context"
	"io"
)

// NodeTester runs upstream's node suite, which starts an API server and a kubelet of
// its own, on the node that Up made for Spec.BareNode.
type NodeTester interface {
	// TestNode starts the suite once and returns as proc.Run does. When ctx ends the suite
	// is interrupted, and has the grace of proc.Run to report. Its files are delivered in any case.
	TestNode(ctx context.Context, ref Ref, test NodeTest) error
}

// NodeTest is one start of the node suite. Its paths are this machine's.
type NodeTest struct {
	// Suite is e2e_node.test, Kubelet is the kubelet under test, and Ginkgo is the
	// command that runs the suite when Procs is more than 1.
	Suite, Kubelet, Ginkgo string
	Procs                  int
	// Settings are Ginkgo's flags without a prefix, such as "timeout=1h". Args are the suite's.
	Settings, Args []string
	// Report is the file that gets Ginkgo's JSON report.
	Report string
	// LogDir gets the logs of the suite's kubelet and API server.
	LogDir string
	// Output gets what the suite prints.
	Output io.Writer
}
