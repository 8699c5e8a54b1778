// Package e2e holds the suites that are built into kubetest.
package e2e

import (
	"github.com/kubetest/kubetest/e2e/framework"
	"github.com/kubetest/kubetest/e2e/internal/apps"
	"github.com/kubetest/kubetest/e2e/internal/disks"
	"github.com/kubetest/kubetest/e2e/internal/federation"
)

// Register adds every built-in spec to Ginkgo's tree. Call it once, before RunSpecs.
func Register() {
	framework.Setup()
	apps.Register()
	disks.Register()
	federation.Register()
}
