//go:build testbed

package operator_test

import (
	"testing"

	"github.com/kubetest/kubetest/testutil/operatortest"
)

func TestTheEditLoopOnKind(t *testing.T) {
	editLoop(t, operatortest.Example(t), "--deployment=kind", "--nodes=1")
}
