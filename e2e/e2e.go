// Package e2e holds the suites that are built into kubetest. A main of your own
// passes [Register] to app.Program to have them too.
package e2e

import (
	"github.com/kubetest/kubetest/e2e/framework"
	"github.com/kubetest/kubetest/e2e/internal/apps"
	"github.com/kubetest/kubetest/e2e/internal/disks"
	"github.com/kubetest/kubetest/e2e/internal/dns"
	"github.com/kubetest/kubetest/e2e/internal/federation"
	"github.com/kubetest/kubetest/e2e/internal/ha"
	"github.com/kubetest/kubetest/e2e/internal/loadbalancer"
	"github.com/kubetest/kubetest/e2e/internal/performance"
	"github.com/kubetest/kubetest/e2e/internal/upgrade"
	"github.com/kubetest/kubetest/e2e/internal/volumes"
)

// Register adds every built-in spec to Ginkgo's tree. Call it once, before RunSpecs.
func Register() {
	framework.Setup()
	apps.Register()
	disks.Register()
	volumes.Register()
	federation.Register()
	loadbalancer.Register()
	dns.Register()
	ha.Register()
	performance.Register()
	upgrade.Register()
}
