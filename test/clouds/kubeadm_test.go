//go:build testbed

package clouds

import (
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// realWorld boots real machines. The bed has no image of a cloud controller or a disk driver.
func realWorld(t *testing.T, deployment string, moreVersions ...string) *world {
	guests := newContainers(t)
	w := newWorld(t, deployment, guests)
	w.Env = append(w.Env, "KUBETEST_RELEASE_URL="+guests.serveRelease(append(moreVersions, clitest.DefaultVersion)...),
		"NO_PROXY="+services+"0/24",
		"KUBECTL="+clitest.KubeBinaries(t, "kubectl")["kubectl"])
	w.flags = append(w.flags, "--option=poll-interval=200ms", "--option=components=dns-autoscaler", "--up-timeout=15m")
	if w.aws != nil { // a replica asks EC2 for the key to its user data
		fake, err := url.Parse(w.aws.URL)
		if err != nil {
			t.Fatal(err)
		}
		w.Env = append(w.Env, "AWS_ENDPOINT_URL="+guests.serve(httputil.NewSingleHostReverseProxy(fake)))
	}
	return w
}

// assertPassed wants a passed spec for each of texts, and no other verdict but a skip.
func (w *world) assertPassed(dir string, texts ...string) {
	w.t.Helper()
	result := w.Result(dir)
	for _, spec := range result.Specs {
		w.t.Logf("%s, %.0f s: %s", spec.Status, spec.Seconds, spec.Name)
		if spec.Status == events.Passed {
			texts = slices.DeleteFunc(texts, func(text string) bool { return strings.Contains(spec.Name, text) })
		}
	}
	for _, step := range result.Steps {
		w.t.Logf("%s, %.0f s: %s", step.Status, step.Seconds, step.Name)
	}
	if len(texts) > 0 {
		w.t.Errorf("no spec passed for %q", texts)
	}
}

// acrossNodes has a pod on one worker find, by name, a Service whose pod is on the other. The server must see the client's own address.
const acrossNodes = `#!/bin/bash
set -eux
read -r first second _ < <("$KUBECTL" get nodes -l '!node-role.kubernetes.io/control-plane' -o jsonpath='{.items[*].metadata.name}{"\n"}')
"$KUBECTL" run server --image=registry.k8s.io/e2e-test-images/agnhost:2.56 --port=8080 --expose \
  --overrides="{\"spec\": {\"nodeName\": \"$first\"}}" -- netexec
"$KUBECTL" run client --image=registry.k8s.io/e2e-test-images/busybox:1.37.0-1 \
  --overrides="{\"spec\": {\"nodeName\": \"$second\"}}" -- sleep 600
"$KUBECTL" run resolver --image=registry.k8s.io/e2e-test-images/agnhost:2.56 --overrides="{\"spec\": {\"nodeName\": \"$second\"}}" -- pause
"$KUBECTL" wait --for=condition=Ready --timeout=5m pod --all
for try in $(seq 30); do
  "$KUBECTL" exec resolver -- /agnhost connect --timeout=5s server.default.svc.cluster.local:8080 && break
  ((try < 30)) && sleep 1 || exit 1
done
seen=$("$KUBECTL" exec client -- wget -qO- "http://$("$KUBECTL" get service server -o jsonpath='{.spec.clusterIP}'):8080/clientip")
[[ ${seen%:*} == "$("$KUBECTL" get pod client -o jsonpath='{.status.podIP}')" ]]
[[ -z $("$KUBECTL" get secrets -n kube-system --field-selector=type=bootstrap.kubernetes.io/token -o name) ]]
"$KUBECTL" delete --now pod/server pod/client pod/resolver service/server
`

func TestGCEBootsARealCluster(t *testing.T) {
	w := realWorld(t, "gce")
	w.Run(w.args("--up", "--nodes=2", "--test-cmd="+w.Write("network", acrossNodes), "--dump=up")...).Expect(0)
	w.assertPassed("up")
	w.Run("--test", "--down", "--label-filter=sig-apps || Feature:DNSAutoscaler", "--skip=CronJob").Expect(0)
	w.assertPassed("_artifacts", "adopts a matching orphan", "blocks an eviction", "follows linear parameters", "as it grows and shrinks")
	w.assertEmpty()
}

func TestAWSBootsARealClusterWhoseControlPlaneGrows(t *testing.T) {
	w := realWorld(t, "aws")
	w.Run(w.args("--up", "--test", "--down", "--nodes=1", "--check-leaked-resources",
		"--focus=across zones|adopts a matching orphan")...).Expect(0)
	w.assertPassed("_artifacts", "adopts a matching orphan", "grows to three replicas across zones")
	w.assertEmpty()
}

// upgraded wants two nodes, and all that runs on them, at the version in $1. A Secret from before must have survived etcd's move.
const upgraded = `#!/bin/bash
set -eux
[[ $("$KUBECTL" get nodes -o jsonpath='{.items[*].status.nodeInfo.kubeletVersion}') == "$1 $1" ]]
"$KUBECTL" rollout status -n kube-system daemonset/kube-proxy --timeout=3m
# The pods of a deleted node stay listed for a while.
for node in $("$KUBECTL" get nodes -o jsonpath='{.items[*].metadata.name}'); do
  images=$("$KUBECTL" get pods -n kube-system --field-selector="spec.nodeName=$node" -o jsonpath='{.items[*].spec.containers[*].image}')
  [[ $(grep -o '/kube-[^ ]*' <<<"$images" | cut -d: -f2 | sort -u) == "$1" ]]
done
"$KUBECTL" get secret kept
`

// It needs a bed with KUBETEST_TESTBED_VERSIONS=v1.33.4.
func TestGCEUpgradesRealMachines(t *testing.T) {
	w := realWorld(t, "gce", older)
	w.Run(w.args("--up", "--nodes=1", "--extract="+older)...).Expect(0)
	w.Run("exec", "--", "sh", "-c", `"$KUBECTL" create secret generic kept`).Expect(0)
	w.Run("upgrade", clitest.DefaultVersion).Expect(0)
	w.Run("exec", "--", w.Write("upgraded", upgraded), clitest.DefaultVersion).Expect(0)
	w.Run("--down").Expect(0)
	w.assertEmpty()
}
