package legacy

import (
	"cmp"
	"strings"

	"github.com/kubetest/kubetest/kubetest/internal/run"
)

const kubemarkKubeconfig = "test/kubemark/resources/kubeconfig.kubemark"

func (s steps) kubemarkScript(name string) string {
	return strings.TrimSuffix(cmp.Or(s.job.Getenv("KUBEMARK_PATH"), "./test/kubemark"), "/") + "/" + name
}

// kubemarkUp starts a kubemark cluster, and points all later scripts at it.
func (s steps) kubemarkUp() []run.Script {
	prefix := cmp.Or(s.job.Getenv("INSTANCE_PREFIX"), s.job.Getenv("KUBE_GCE_INSTANCE_PREFIX"), "e2e-test-"+s.job.Getenv("USER"))
	exports := []run.Export{{Name: "MASTER_NAME", Value: prefix + "-kubemark-master"}}
	if s.provider(s.job.Getenv) == "gce" {
		zone := cmp.Or(s.own.Lookup("gcp-zone").Value.String(), s.job.Getenv("KUBE_GCE_ZONE"), "us-central1-b")
		region := zone[:max(0, strings.LastIndex(zone, "-"))]
		exports = append(exports,
			run.Export{Name: "MASTER_IP", Command: []string{"gcloud", "compute", "addresses", "describe", "${MASTER_NAME}-ip", "--region=" + region, "--format=value(address)"}},
			run.Export{Name: "KUBE_MASTER_IP", Value: "${MASTER_IP}"},
			run.Export{Name: "MASTER_INTERNAL_IP", Command: []string{"gcloud", "compute", "instances", "describe", "${MASTER_NAME}", "--zone=" + zone, "--format=value(networkInterfaces[0].networkIP)"}})
	}
	exports = append(exports,
		run.Export{Name: "KUBEMARK_ROOT_KUBECONFIG", Value: "${KUBECONFIG}"},
		run.Export{Name: "KUBECONFIG", Value: "${PWD}/" + kubemarkKubeconfig})
	return []run.Script{
		{Name: "Kubemark TearDown Previous", Kind: run.Setup, Path: s.kubemarkScript("stop-kubemark.sh")},
		isUp(),
		{Name: "Kubemark Up", Kind: run.Setup, Path: s.kubemarkScript("start-kubemark.sh"), Exports: exports},
		{Name: "list kubemark nodes", Kind: run.Check, Path: kubectlScript, Args: []string{anyVersion, "get", "nodes", "-oyaml"}, IfPresent: true, Stdout: "kubemark_nodes.yaml"},
	}
}

func (s steps) kubemarkTest() run.Script {
	words := s.testWords()
	if find(words, "ginkgo.focus") < 0 {
		words = append(words, `--ginkgo.focus=starting\s30\spods`)
	}
	script := s.ginkgo("Kubemark Test", words)
	script.Env = []string{"KUBERNETES_PROVIDER=kubemark", "KUBE_CONFIG_FILE=config-default.sh", "KUBE_MASTER_URL=https://${KUBE_MASTER_IP}"}
	return script
}

func (s steps) kubemarkDown() []run.Script {
	stop := run.Script{Name: "Kubemark TearDown", Kind: run.Check, Path: s.kubemarkScript("stop-kubemark.sh")}
	if s.skipDump {
		return []run.Script{stop}
	}
	return []run.Script{{
		Name: "Kubemark MasterLogDump", Kind: run.Check, IfPresent: true,
		Path: cmp.Or(s.logDump(s.job.Getenv), "./cluster/log-dump/log-dump.sh"), LateArgs: []string{"${ARTIFACTS}"},
		Env: []string{"KUBEMARK_MASTER_NAME=${MASTER_NAME}", "DUMP_ONLY_MASTER_LOGS=true"},
	}, stop}
}
