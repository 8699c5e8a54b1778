// Package network_test drives the binary through steps that are in a cluster's network.
package network_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/kubetest/kubetest/deployers/local/network"
	"github.com/kubetest/kubetest/testutil/clitest"
)

const app = "./deployers/local/pods/testdata/app"

const web = `
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec:
  containers: [{name: web, image: app, args: [serve], readinessProbe: {tcpSocket: {port: 8080}}, resources: {limits: {memory: 1Gi}}}]
`

const inside = `#!/bin/sh -ex
test "$(id -u)" = %d
kubectl get pod web
until "$APP" get http://web.default.svc.cluster.local./name; do sleep 0.1; done
"$APP" get http://web/name >answer
`

func TestAStepInTheClusterOfLocal(t *testing.T) {
	if check := network.Check(); check.Remedy != "" {
		t.Skip("nft: " + check.Detail)
	}
	clitest.KubeBinaries(t, "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubectl")
	s := clitest.New(t)
	s.Write("web.yaml", web)
	s.Write("inside.sh", fmt.Sprintf(inside, os.Getuid()))
	s.Write("kubetest.yaml", fmt.Sprintf(`
images: {app: {go: %q, path: /app}}
env: {APP: %q}
steps:
- apply: web.yaml
- {test: ./inside.sh, network: cluster, timeout: 3m}
`, filepath.Join(clitest.Root(t), app), clitest.Build(t, app, "pods-app", "-tags=netgo")))
	s.Run("--up", "--test", "--down", "--nodes=1").Expect(0,
		"not enforced on local, for the container web of default/web: the limit on memory")
	if got := s.Read("answer"); got != "200 web" {
		t.Errorf("the Service answered %q", got)
	}
	s.AssertClean()
}

func TestANetworkThatCannotBeEnteredIsRefusedBeforeUp(t *testing.T) {
	s := clitest.New(t)
	s.Write("kubetest.yaml", "steps: [{test: [\"true\"], network: cluster}]")
	s.Run("--up", "--test", "--down", "--deployment=kubemark").Expect(2, "the kubemark deployer lets no step into its network")
	s.Write("kubetest.yaml", "steps: [{test: [\"true\"], network: host}]")
	s.Run("--up", "--test", "--down").Expect(2, "its network can only be cluster")
}
