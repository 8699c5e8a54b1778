package cluster

import (
	"context"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/kubetest/internal/ledger"
	"github.com/kubetest/kubetest/kubetest/internal/runner"
)

type portHolder struct{ deployers.Deployer }

func (portHolder) Preflight(context.Context, deployers.Ref, deployers.Spec) []deployers.Check {
	return []deployers.Check{{Name: "host port", Detail: "80 is taken", Remedy: "choose another", Failed: true}}
}

func TestASpareIsCheckedBesideTheClusterThatOrdersIt(t *testing.T) {
	c := &Handle{entry: &ledger.Entry{}}
	c.Deployer.New = func(deployers.Host) deployers.Deployer { return portHolder{} }
	if err := (&SpareOrder{of: c}).Check(t.Context(), runner.Task{}); err == nil || !strings.Contains(err.Error(), "80 is taken") {
		t.Errorf("got %v", err)
	}
}
