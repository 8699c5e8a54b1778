package benchtest

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

// AwaitSpare returns when a spare in the sandbox's ledger has finished coming up.
func AwaitSpare(t testing.TB, s *clitest.Sandbox) {
	t.Helper()
	clitest.Eventually(t, "a spare to be up", func() bool {
		return slices.ContainsFunc(s.Clusters(), func(name string) bool {
			var record struct {
				Phase         string
				Spare, Holder *struct{}
			}
			err := json.Unmarshal([]byte(s.Read(filepath.Join(s.Home, "clusters", name, "record.json"))), &record)
			return err == nil && record.Phase == "up" && record.Spare != nil && record.Holder == nil
		})
	})
}
