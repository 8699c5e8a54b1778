package kubetest1

import (
	"cmp"
	"strings"
)

const kubemarkKubeconfig = "test/kubemark/resources/kubeconfig.kubemark"

func (t *translator) kubemarkScript(name string) string {
	return strings.TrimSuffix(cmp.Or(t.getenv("KUBEMARK_PATH"), "./test/kubemark"), "/") + "/" + name
}

// kubemarkUp starts a kubemark cluster, and points all later scripts at it.
func (t *translator) kubemarkUp() []script {
	prefix := cmp.Or(t.getenv("INSTANCE_PREFIX"), t.getenv("KUBE_GCE_INSTANCE_PREFIX"), "e2e-test-"+t.getenv("USER"))
	exports := []export{{Name: "MASTER_NAME", Value: prefix + "-kubemark-master"}}
	if t.provider() == "gce" {
		zone := cmp.Or(t.GCPZone.Value, t.getenv("KUBE_GCE_ZONE"), "us-central1-b")
		region := zone[:max(0, strings.LastIndex(zone, "-"))]
		exports = append(exports,
			export{Name: "MASTER_IP", Command: []string{
				"gcloud", "compute", "addresses", "describe", "${MASTER_NAME}-ip", "--region=" + region, "--format=value(address)",
			}},
			export{Name: "KUBE_MASTER_IP", Value: "${MASTER_IP}"},
			export{Name: "MASTER_INTERNAL_IP", Command: []string{
				"gcloud", "compute", "instances", "describe", "${MASTER_NAME}", "--zone=" + zone,
				"--format=value(networkInterfaces[0].networkIP)",
			}})
	}
	exports = append(exports,
		export{Name: "KUBEMARK_ROOT_KUBECONFIG", Value: "${KUBECONFIG}"},
		export{Name: "KUBECONFIG", Value: "${PWD}/" + kubemarkKubeconfig})
	return []script{
		{Name: "Kubemark TearDown Previous", Kind: setUp, Path: t.kubemarkScript("stop-kubemark.sh")},
		isUp(),
		{Name: "Kubemark Up", Kind: setUp, Path: t.kubemarkScript("start-kubemark.sh"), Exports: exports, Cleanups: t.kubemarkDown()},
		listNodes("list kubemark nodes", "kubemark_nodes.yaml"),
	}
}

func (t *translator) kubemarkTest() script {
	words := t.testWords()
	if find(words, "ginkgo.focus") < 0 {
		words = append(words, `--ginkgo.focus=starting\s30\spods`)
	}
	made := t.ginkgo("Kubemark Test", words)
	made.Env = []string{"KUBERNETES_PROVIDER=kubemark", "KUBE_CONFIG_FILE=config-default.sh", "KUBE_MASTER_URL=https://${KUBE_MASTER_IP}"}
	return made
}

// kubemarkDown returns cleanups, of which the last runs first.
func (t *translator) kubemarkDown() []script {
	stop := script{Name: "Kubemark TearDown", Kind: check, Path: t.kubemarkScript("stop-kubemark.sh")}
	if t.SkipDump.Value {
		return []script{stop}
	}
	return []script{stop, {
		Name: "Kubemark MasterLogDump", Kind: check, IfPresent: true,
		Path: cmp.Or(t.logDump(), "./cluster/log-dump/log-dump.sh"), LateArgs: []string{"${ARTIFACTS}"},
		Env: []string{"KUBEMARK_MASTER_NAME=${MASTER_NAME}", "DUMP_ONLY_MASTER_LOGS=true"},
	}}
}
