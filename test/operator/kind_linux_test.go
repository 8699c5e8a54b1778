//go:build testbed

package operator_test

import (
	"strings"
	"testing"

	"github.com/kubetest/kubetest/testutil/operatortest"
)

func TestTheEditLoopOnKind(t *testing.T) {
	editLoop(t, operatortest.Example(t), "--deployment=kind", "--nodes=1")
}

func TestImagesAreCoveredAndProvenOnKind(t *testing.T) {
	s := imageProject(t)
	coverPods(t, s, "--deployment=kind", "--nodes=0")

	// As "kind load" and the recipe for a local registry do, it gives the name to another image and writes hosts.toml anew.
	s.Write("meddle.sh", `#!/bin/sh -e
test -n "$KUBECONFIG"
node() { "$KIND_EXPERIMENTAL_PROVIDER" exec "$KIND_CLUSTER_NAME-control-plane" "$@"; }
pause=$(node ctr -n k8s.io images list -q | grep -m1 '/pause:')
node ctr -n k8s.io images tag --force "$pause" docker.io/library/app:dev
node sh -c ': >/etc/containerd/certs.d/docker.io/hosts.toml'
kubectl run stray --image=app:dev --image-pull-policy=Never
kubectl wait pod/stray --for=condition=Ready --timeout=3m
`)
	s.Run("exec", "--", "./meddle.sh").Expect(0)
	s.Write("roll.sh", `#!/bin/sh -e
test -n "$KUBECONFIG"
kubectl run pulled --image=app:dev --image-pull-policy=Always
kubectl wait pod/pulled --for=condition=Ready --timeout=1m
`)
	s.Write("kubetest.yaml", strings.Replace(s.Read("kubetest.yaml"), "]\n", ", {name: stray, test: ./stray.sh}]\n", 1))
	s.Write("stray.sh", `#!/bin/sh -e
test -n "$KUBECONFIG"
timeout 5 kubectl exec stray -- /app || [ $? = 124 ]
`)
	s.Run("--test", "--cover", "--dump=meddled").Expect(0)
	s.Run("exec", "--", "kubectl", "delete", "pods", "stray", "pulled").Expect(0)
	s.Run("--test", "--cover", "--down", "--dump=meddling", "--", "./meddle.sh").
		Expect(1, "the pod default/stray runs sha256:", "as app:dev")
	s.AssertClean()
}
