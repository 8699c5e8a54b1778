package local_test

import (
	"os"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/deployers/local"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func TestMain(m *testing.M) { os.Exit(deployertest.Main(m, local.Definition().Roles...)) }

func config(t *testing.T, options deployers.Options) deployertest.Config {
	return deployertest.Config{
		Definition: local.Definition(), Options: options,
		Spec: deployers.Spec{Binaries: clitest.KubeBinaries(t, "kube-apiserver", "kube-controller-manager", "kube-scheduler")},
	}
}
