//go:build scaffold

package operator_test

import (
	"cmp"
	"os"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
	"github.com/kubetest/kubetest/testutil/operatortest"
)

// smoke sees in the operator's log that both webhooks were called, and that its controller has started.
const smoke = `#!/bin/sh -e
test -n "$KUBECONFIG"
log() { kubectl logs --namespace=guestbook-system deployment/guestbook-controller-manager; }
echo '{"apiVersion": "webapp.example.com/v1", "kind": "Guestbook", "metadata": {"name": "a"}, "spec": {}}' | kubectl create -f -
log | grep "Defaulting for Guestbook"
log | grep "Validation for Guestbook upon creation"
until log | grep "Starting workers"; do sleep 0.2; done
`

// KUBETEST_TEST_DEPLOYMENT=kind is for the test bed, once a run outside it has made the scaffold.
func TestAScaffoldedProjectPassesUnedited(t *testing.T) {
	s := operatortest.Scaffolded(t)
	s.Write("smoke.sh", smoke)
	s.Run("init").Expect(0, "./test/e2e builds and deploys the project itself")
	s.Write("kubetest.yaml", s.Read("kubetest.yaml")+"  - test: ./smoke.sh\n")
	s.Run("--deployment="+cmp.Or(os.Getenv("KUBETEST_TEST_DEPLOYMENT"), "local"), "--extract="+clitest.DefaultVersion, "--nodes=1",
		"--timeout=15m", "--up", "--test", "--down").Expect(0, "suite ./internal/...")
	s.AssertClean()
}
