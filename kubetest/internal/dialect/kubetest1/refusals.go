package kubetest1

import (
	"fmt"
	"path"
	"strings"
)

const (
	noAzure = `Azure has no built-in deployer; wrap its CLI in a plugin, or test a cluster with --deployment=existing`
	noKops  = `kops has no built-in deployer; use --deployment=aws or gce, or wrap kops in a plugin`
	noLocal = `hack/local-up-cluster.sh is not run, since its teardown removed every container on the host; ` +
		`use --deployment=local or kind, without --provider`
)

// Refused is a group of old flags that are gone. A * in a name stands for any text.
type Refused struct {
	Names []string
	Why   string // the reason and the alternative
}

// Refusals lists the old flags that are gone. The first match counts.
func Refusals() []Refused {
	return []Refused{
		{[]string{"registry"}, "--stage copies files and pushes no images; push them in a step before kubetest"},
		{[]string{"flush-mem-after-build"},
			"kubetest leaves the machine's page cache alone; drop the flag, or build in a step of its own and use --extract=local"},
		{[]string{"extract-ci-bucket", "extract-release-bucket"},
			"a bucket is part of the address; write --extract=gs://BUCKET/ci/latest.txt, or set KUBETEST_RELEASE_URL"},
		{[]string{"gcp-cloud-sdk"}, "kubetest installs no tools; put the gcloud that you want first on PATH"},
		{[]string{"charts"}, "the Helm charts repository is archived; run a script of yours with --test-cmd"},
		{[]string{"storage-testdriver-repo-path"},
			"only the testers of removed deployers read it; use --test_args=--storage.testdriver=FILE"},
		{[]string{"kind-binary-version"},
			"kind is built in, and no binary is fetched; drop the flag, and choose Kubernetes with --extract or --kind-node-image"},
		{[]string{"local-up-timeout"}, "hack/local-up-cluster.sh is not run; use --up-timeout"},
		{[]string{"gke-shape"}, "the gke deployer makes one node pool; use --nodes and --option node-size"},
		{[]string{"gke-additional-zones", "gke-node-locations"}, "the gke deployer places nodes itself; use --option zone or region"},
		{[]string{"gke-environment"}, "environments are not known by name; use --option endpoint=URL"},
		{[]string{"gke-*"},
			`the gke deployer calls the API, not gcloud; see "kubetest help options", ` +
				`or create the cluster yourself and use --deployment=existing`},
		{[]string{"kops", "kops-*"}, noKops},
		{[]string{
			"aks-*", "aksengine-*", "run-external-e2e-ginkgo-test",
			"test-ccm", "test-*-csi-driver", "test-csi-driver-*", "build-with-kubemark",
			"kubemark-*-url", "kubemark-location", "kubemark-size",
			"external-cluster-template-url", "hollow-nodes-deployment-url", "clusterloader2-bin-url",
		}, noAzure},
	}
}

// refuse returns why a flag or a deployment is gone, or nil if it never existed.
func refuse(word string) error {
	if name, ok := strings.CutPrefix(word, "--deployment="); ok {
		return refuseDeployment(name)
	}
	flag := strings.TrimPrefix(word, "--")
	for _, refused := range Refusals() {
		for _, pattern := range refused.Names {
			if matches, _ := path.Match(pattern, flag); matches {
				return fmt.Errorf("--%s is not supported: %s", flag, refused.Why)
			}
		}
	}
	return nil
}

func refuseDeployment(name string) error {
	why := map[string]string{
		"kops": noKops, "aks": noAzure, "aksengine": noAzure,
		"conformance": "it is now --deployment=existing --kubeconfig=FILE --suite=kubernetes",
	}[name]
	if why == "" {
		return nil
	}
	return fmt.Errorf("--deployment=%s is not supported: %s", name, why)
}

// String lists the group's names as they are typed.
func (r Refused) String() string { return "--" + strings.Join(r.Names, ", --") }
