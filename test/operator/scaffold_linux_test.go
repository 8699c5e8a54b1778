//go:build scaffold

package operator_test

import (
	"cmp"
	"os"
	"testing"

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
	s.Run("--deployment="+cmp.Or(os.Getenv("KUBETEST_TEST_DEPLOYMENT"), "local"), "--nodes=1", "--timeout=15m",
		"--up", "--down", "--image", "controller:latest=./cmd:/manager", "--addons=certificates", "--apply=config/default", "--", "./smoke.sh").Expect(0)
	s.AssertClean()
}
