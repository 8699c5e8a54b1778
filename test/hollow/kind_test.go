//go:build testbed

package hollow

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestHollowNodesReportWhatKindNodesDo(t *testing.T) {
	scenarios, oneNode := loadScenarios(t), filepath.Join(t.TempDir(), "kind.yaml")
	if err := os.WriteFile(oneNode, []byte("kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	hollow := upLocal(t)
	got := hollow.playAll(t, scenarios, time.Minute)
	hollow.Run("--down", "--dump=down").Expect(0)
	want := up(t, "--deployment=kind", "--option=config="+oneNode).playAll(t, scenarios, 4*time.Minute)
	for i, s := range scenarios {
		if !slices.Equal(got[i], want[i]) {
			t.Errorf("%s (-kind +hollow):\n%s", s.Name, cmp.Diff(want[i], got[i]))
		}
	}
}
