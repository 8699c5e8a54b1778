//go:build bench && testbed

package kind_test

import (
	"net/http/httptest"
	"testing"

	"github.com/kubetest/kubetest/testutil/benchtest"
	"github.com/kubetest/kubetest/testutil/clitest"
	"github.com/kubetest/kubetest/testutil/registrytest"
)

// The client tries again at once, so that no back-off of a restart is measured.
const twoPods = `
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: 9376}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec:
  containers: [{name: web, image: "registry.k8s.io/e2e-test-images/agnhost:2.56", args: [serve-hostname]}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: client}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: client
        image: registry.k8s.io/e2e-test-images/agnhost:2.56
        command: [sh, -c, 'until curl --silent --fail --max-time 1 web; do sleep 0.1; done']
`

// TestCommandToAConnectionByName gives kind the advantage: its node image holds the pods' image, which local pulls.
func TestCommandToAConnectionByName(t *testing.T) {
	mirror := httptest.NewServer(registrytest.Testbed(t))
	defer mirror.Close()
	with := func(flags ...string) func(*testing.T) float64 {
		return func(t *testing.T) float64 {
			s := clitest.New(t)
			s.Write("pods.yaml", twoPods)
			return secondsToFirstTest(t, s, func() {
				s.Run(append(flags, "--up", "--down", "--apply=pods.yaml", "--test-cmd=./first-test.sh")...).Expect(0)
			})
		}
	}
	benchtest.Compare(t, benchtest.Row{Work: "seconds until a pod has reached another by its Service's name", Peer: "kind", AtMost: 0.3},
		rounds, with("--pull", "--registry-mirror="+mirror.URL), with("--deployment=kind"))
}
