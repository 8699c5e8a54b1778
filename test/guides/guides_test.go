//go:build guides

// Package guides follows the guides as a reader would, so that they cannot rot. It needs helm.
package guides

import (
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

// The guide for deployers has its test in test/manual.
func TestTheGuidesWork(t *testing.T) {
	for _, name := range []string{"chart.md", "ci.md", "debug.md", "moving.md"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			clitest.New(t).Follow(name)
		})
	}
}

func TestTheOperatorGuideWorks(t *testing.T) {
	t.Parallel()
	clitest.New(t).FollowOperatorGuide()
}
