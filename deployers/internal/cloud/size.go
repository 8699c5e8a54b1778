package cloud

import (
	"cmp"

	"github.com/kubetest/kubetest/deployers"
)

const defaultWorkers = 3

// Workers returns how many nodes a cluster gets besides its control plane.
func Workers(want deployers.Spec) int {
	if want.NoNodes {
		return 0
	}
	return cmp.Or(want.Nodes, defaultWorkers)
}
