package prow

import (
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/testutil/boskostest"
)

func TestAReleaseInALeasedProject(t *testing.T) {
	w := newWorld(t)
	pool := boskostest.New(t, "big-project", "leased-1")
	w.Env = append(w.Env, "JOB_NAME=ci-e2e", "BUILD_METADATA_TEAM=storage", "KUBECONFIG=/the/users/own")
	w.hook("ginkgo-e2e.sh", `cp "$KUBECONFIG" "$ARTIFACTS/../seen"
		echo '{"image": "cos-1"}' >"$ARTIFACTS/images.json"
		echo '<testsuite><testcase name="a spec"/></testsuite>' >"$ARTIFACTS/junit_01.xml"`)
	w.Run(job("--gcp-project=", "--gcp-project-type=big-project", "--option=boskos-url="+pool.URL,
		"--up", "--test", "--down", "--extract=ci/latest", "--extract-source", "--check-leaked-resources", "--timeout=80m",
		"--gcp-nodes=1500", "--gcp-node-image=gci", "--gcp-master-image=ubuntu", "--gcp-node-size=small",
		"--gcp-master-size=large", "--gcp-region=us-west1",
		"--image-family=family", "--image-project=images", "--runtime-config=api/all=true",
		"--ginkgo-parallel=30", "--logexporter-gcs-path=gs://logs/7",
		"--gcp-ssh-proxy-instance-name=c1-master", `--test_args=--ginkgo.skip=\[Slow\]|a\sb,$HOME  --minStartupPods=8`)...).Expect(0)
	w.AssertClean()

	expect(t, "steps", w.steps(), "Extract", "GetDeployer", "Prepare", "TearDown Previous", "listResources Before", "Up",
		"Check APIReachability", "list nodes", "listResources Up", "IsUp", "kubectl version", "Test", "DumpClusterLogs",
		"listResources Down", "TearDown", "listResources After", "diffResources", "Timeout")
	w.expectScripts("e2e-down", "list-resources", "e2e-up", "list-resources", "e2e-status", "ginkgo-e2e",
		"log-dump", "list-resources", "e2e-down", "list-resources")
	for _, name := range []string{"e2e-up.sh", "ginkgo-e2e.sh", "log-dump.sh", "e2e-down.sh", "list-resources.sh"} {
		w.last(name).expectDir(w.Path("kubernetes")).expectEnv(
			"KUBERNETES_PROVIDER=gce", "PROJECT=leased-1", "CLOUDSDK_CORE_PROJECT=leased-1", "CLUSTER_NAME=c1",
			"KUBE_GCE_ZONE=us-west1-a", "REGION=us-west1",
			"KUBE_GCE_NETWORK=c1", "GOOGLE_APPLICATION_CREDENTIALS=/keys/robot.json", "NUM_NODES=1500", "CLUSTER_IP_RANGE=10.64.0.0/13",
			"KUBE_NODE_OS_DISTRIBUTION=gci", "KUBE_MASTER_OS_DISTRIBUTION=ubuntu", "NODE_SIZE=small", "MASTER_SIZE=large",
			"KUBE_GCE_NODE_IMAGE=image-v7", "KUBE_GCE_NODE_PROJECT=images",
			"KUBE_RUNTIME_CONFIG=api/all=true", "KUBE_CONFIG_FILE=config-test.sh",
			"KUBECTL=./cluster/kubectl.sh --match-server-version", "KUBERNETES_RELEASE="+newer, "CLUSTER_API_VERSION="+newer[1:],
			"KUBECONFIG="+w.Home+"/clusters/c1/state/kubeconfig", "KUBECACHEDIR="+w.Home+"/clusters/c1/state/kubectl-cache")
	}
	w.last("e2e-up.sh").expectEnv("KUBE_ENABLE_NODE_LOGGING=false")
	w.last("ginkgo-e2e.sh").expectEnv("GINKGO_PARALLEL_NODES=30", "KUBE_SSH_BASTION=192.0.2.2:22").expectArgs(
		"--report-dir="+w.Path("out"), "--disable-log-dump=true", "--cluster-ip-range=10.64.0.0/13",
		`--ginkgo.skip=\[Slow\]|a\sb,$HOME`, "--minStartupPods=8", "--logexporter-gcs-path=gs://logs/7")
	w.last("log-dump.sh").expectArgs(w.Path("out"), "gs://logs/7")
	w.calls("")[0].expectArgs("auth", "activate-service-account", "--key-file=/keys/robot.json")
	if !slices.ContainsFunc(w.calls("gcloud"), func(c call) bool { return slices.Contains(c.args, "config-ssh") }) {
		t.Error("the SSH key was not added to the project")
	}
	w.expectFiles(map[string][]string{
		"seen": {"made by the scripts"}, "kubernetes/go.mod": {"module"}, "out/nodes.yaml": {"NodeList"}, "out/result.json": {"a spec"},
		"out/gcp-resources-after.txt": {"instances"}, "out/metadata.json": {newer, "storage", "cos-1"},
	})
	if got := pool.Resource("leased-1"); got.State != "dirty" {
		t.Errorf("the project was not given back: %+v", got)
	}
}

func (w *world) expectFiles(files map[string][]string) {
	w.t.Helper()
	for file, texts := range files {
		for _, text := range texts {
			if !strings.Contains(w.Read(file), text) {
				w.t.Errorf("%s lacks %q:\n%s", file, text, w.Read(file))
			}
		}
	}
}

func TestABuildWithATestCommand(t *testing.T) {
	w := newWorld(t)
	w.enterCheckout()
	w.hook("make", `mkdir -p _output; echo v1.36.0-7+abc >version`)
	w.program("../perf-tests/run.sh")
	w.program("../before.sh")
	w.program("../after.sh")
	w.hook("run.sh", `echo '{"scenario": "load"}' >"$ARTIFACTS/perf.json"`)
	w.hook("after.sh", "exit 1")
	w.Run(job("--build=quick", "--up", "--down", "--test-cmd=$GOPATH/src/k8s.io/perf-tests/run.sh", "--test-cmd-name=LoadTest",
		"--test-cmd-args=a b,c", "--test-cmd-args=$HOME", "--pre-test-cmd=../before.sh $USER two", "--post-test-cmd=../after.sh",
		"--metadata-sources=perf.json,absent.json", "--logexporter-gcs-path=",
		"--dump-pre-test-logs=early", "--check-version-skew=false")...).Expect(0)

	w.expectSteps("Build", "Up", "pre-test DumpClusterLogs", "pre-test command", "LoadTest",
		"DumpClusterLogs", "TearDown", "Deferred post-test command?")
	w.expectScripts("e2e-down", "e2e-up", "log-dump", "before", "run", "log-dump", "e2e-down", "after")
	w.last("make").expectArgs("quick-release")
	w.last("before.sh").expectArgs("prow", "two")
	w.last("run.sh").expectDir(w.Dir).expectArgs("a b,c", "$HOME").expectEnv("PROJECT=p1", "KUBECTL=./cluster/kubectl.sh")
	w.calls("log-dump.sh")[0].expectArgs(w.Path("early"))
	w.expectFiles(map[string][]string{"out/metadata.json": {"load", "v1.36.0-7+abc"}})
}

func TestNodeTests(t *testing.T) {
	w := newWorld(t)
	w.enterCheckout()
	w.Env = append(w.Env, "KUBE_SSH_USER=core", "JENKINS_GCE_SSH_PRIVATE_KEY_FILE=/keys/ssh")
	const ginkgoFlags = `--nodes=8  --focus="\[NodeConformance\]" --skip="a b"`
	out := w.Run(job("--deployment=node", "--up", "--test", "--down", "--node-tests=true", "--timeout=65m", "--test_args="+ginkgoFlags,
		"--node-args=--image-config-file=x.yaml --instance-type=big", `--node-test-args=--kubelet-flags="--a --b"`,
		"--image-family=family", "--image-project=images")...).Expect(0)

	if strings.Contains(out.Stderr, "passed on as it is") {
		t.Errorf("a sound selection drew a warning:\n%s", out.Stderr)
	}
	w.expectSteps("Prepare", "TearDown Previous", "Up", "Node Tests", "DumpClusterLogs", "TearDown")
	w.expectScripts()
	w.last("go").expectDir(w.Dir).expectArgs("run", "test/e2e_node/runner/remote/run_remote.go",
		"--cleanup", "-vmodule=*=4", "--ssh-env=gce",
		"--results-dir="+w.Path("out"), "--project=p1", "--zone=us-west1-a", "--images=image-v7", "--image-project=images",
		"--ssh-user=core", "--ssh-key=/keys/ssh", "--ginkgo-flags="+ginkgoFlags,
		`--test_args=--kubelet-flags="--a --b"`, "--test-timeout=1h5m0s",
		"--image-config-file=x.yaml", "--instance-type=big")
	w.expectFiles(map[string][]string{"out/metadata.json": {"v1.36.0-dirty"}})
}

func TestSkewAndUpgrade(t *testing.T) {
	w := newWorld(t)
	w.Env = append(w.Env, "GINKGO_PARALLEL=y")
	w.Run(job("--up", "--test", "--down", "--extract=ci/k8s-stable1", "--extract=ci/latest", "--skew", "--ginkgo-parallel=4",
		"--test_args=--ginkgo.focus=Kubectl", "--upgrade_args=--report-prefix=mine --report-dir=/elsewhere")...).Expect(0)

	w.expectSteps("Up", "UpgradeTest", "IsUp", "SkewTest", "TearDown")
	w.expectFiles(map[string][]string{"kubernetes/version": {newer}, "kubernetes_skew/version": {older}})
	w.last("e2e-up.sh").expectDir(w.Path("kubernetes"))
	w.calls("ginkgo-e2e.sh")[0].expectDir(w.Path("kubernetes_skew")).expectEnv("GINKGO_PARALLEL=", "GINKGO_PARALLEL_NODES=").
		expectArgs("--disable-log-dump=true", "--report-prefix=mine-upgrade", "--report-dir=/elsewhere")
	w.last("ginkgo-e2e.sh").expectDir(w.Path("kubernetes_skew")).expectEnv("GINKGO_PARALLEL_NODES=25").
		expectArgs("--report-dir="+w.Path("out"), "--disable-log-dump=true", "--ginkgo.focus=Kubectl", "--report-prefix=skew")
}

func TestKubemark(t *testing.T) {
	w := newWorld(t)
	w.enterCheckout()
	w.Env = append(w.Env, "INSTANCE_PREFIX=c1")
	w.Run(job("--up", "--down", "--kubemark", "--kubemark-nodes=100", "--kubemark-master-size=large")...).Expect(0)

	w.expectSteps("Up", "Kubemark TearDown Previous", "IsUp", "Kubemark Up", "list kubemark nodes",
		"Kubemark Test", "Kubemark MasterLogDump", "Kubemark TearDown", "TearDown")
	root := w.Home + "/clusters/c1/state/kubeconfig"
	w.last("start-kubemark.sh").expectEnv("KUBEMARK_NUM_NODES=100", "KUBEMARK_MASTER_SIZE=large", "KUBECONFIG="+root)
	test := w.last("ginkgo-e2e.sh").expectEnv("KUBERNETES_PROVIDER=kubemark", "MASTER_NAME=c1-kubemark-master", "MASTER_IP=192.0.2.1",
		"KUBE_MASTER_URL=https://192.0.2.1", "MASTER_INTERNAL_IP=10.0.0.2", "KUBEMARK_ROOT_KUBECONFIG="+root,
		"KUBECONFIG="+w.Path("test/kubemark/resources/kubeconfig.kubemark"))
	if !slices.Contains(test.args, `--ginkgo.focus=starting\s30\spods`) {
		t.Errorf("no default focus in %q", test.args)
	}
	w.last("e2e-down.sh").expectEnv("KUBECONFIG=" + root)
	w.expectFiles(map[string][]string{"out/kubemark_nodes.yaml": {"NodeList"}})
}

func TestNoneTestsACopyOfTheUsersKubeconfig(t *testing.T) {
	w := newWorld(t)
	const own = "apiVersion: v1\nkind: Config\ncurrent-context: mine\n"
	w.Env = append(w.Env, "KUBECONFIG="+w.Write("own", own))
	w.program("test.sh")
	w.hook("test.sh", `grep mine "$KUBECONFIG" && echo spoiled >"$KUBECONFIG"`)
	w.Run("--deployment=none", "--up", "--down", "--test-cmd=./test.sh").Expect(0)
	if w.Read("own") != own {
		t.Error("the test changed the user's kubeconfig")
	}
	w.AssertClean()
}

func TestPatternsReachTheScriptByteForByte(t *testing.T) {
	w := newWorld(t)
	w.enterCheckout()
	const pattern = `a "b" 'c', $HOME \[d\]|e: #f`
	w.Write("jobs.yaml", "\ufeffprovider: gce\r\ntest: true\r\nskip: '"+strings.ReplaceAll(pattern, "'", "''")+"'\r\n")
	for _, args := range [][]string{{"--provider=gce", "--test", "--skip=" + pattern}, {"--config=jobs.yaml"}} {
		w.forget()
		w.Run(append(args, "--dump=out")...).Expect(0)
		w.last("ginkgo-e2e.sh").expectArgs("--report-dir="+w.Path("out"), "--disable-log-dump=true", "--ginkgo.skip="+pattern)
	}

	w.Run(job("--test", "--test_args=--ginkgo.focus=[Conformance] --ginkgo.skip=Network policy")...).Expect(0,
		`stray word "policy"`, `\[Conformance\]`)
	expect(t, "words", w.last("ginkgo-e2e.sh").args[2:], "--ginkgo.focus=[Conformance]", "--ginkgo.skip=Network", "policy")
}
