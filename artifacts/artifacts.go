// Package artifacts reads the directory that a run of kubetest leaves.
package artifacts

import (
	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/internal/rundir"
)

// ReadResult returns the result of the run in dir: from its events, which are
// never behind, or else from result.json. The path of either file will do for dir.
func ReadResult(dir string) (events.Result, error) { return rundir.ReadResult(dir) }
