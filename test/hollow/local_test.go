package hollow

import (
	"testing"
	"time"
)

// The scenarios' expectations are those that real nodes meet, in TestHollowNodesReportWhatKindNodesDo.
func TestScenariosOnHollowNodes(t *testing.T) {
	upLocal(t).playAll(t, loadScenarios(t), 2*time.Minute)
}
