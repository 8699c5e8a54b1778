//go:build testbed

package kind_test

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
)

// startTesting returns once a test command that never ends has written to a node's log.
func (u user) startTesting() *clitest.Process {
	script := u.Write("test.sh", `#!/bin/sh -e
$KIND_EXPERIMENTAL_PROVIDER exec "$KUBETEST_CLUSTER-worker" sh -c 'echo written by the test >>/var/log/marker.log'
touch testing
exec sleep 3600`)
	run := u.Start("--down", "--test-cmd="+script)
	run.Await("the test", func() bool { _, err := os.Stat(u.Path("testing")); return err == nil })
	return run
}

// One cluster serves for the built-in specs, and for SIGKILL.
func TestBuiltInSpecsAndThenAKillDuringTests(t *testing.T) {
	u := newUser(t)
	u.Run("--deployment=kind", "--up", "--test").Expect(0)
	specs := u.Result("_artifacts").Specs
	for _, feature := range []string{"Feature:LoadBalancer", "Feature:PodDisks", "Feature:DNSAutoscaler"} {
		if !slices.ContainsFunc(specs, func(spec events.Test) bool {
			return spec.Status == events.Passed && slices.Contains(spec.Labels, feature)
		}) {
			t.Errorf("no spec of %s passed", feature)
		}
	}

	// With cgroup v1, a node that is killed while runc starts a pod is left with a frozen process.
	engine(t, "exec", u.Clusters()[0]+"-worker", "sh", "-ec", `test -d /sys/fs/cgroup/freezer || exit 0
		group=/sys/fs/cgroup/freezer$(sed -n 's/.*:freezer://p' /proc/self/cgroup)/stuck
		mkdir $group
		sleep 600 >/dev/null 2>&1 &
		echo $! >$group/cgroup.procs
		echo FROZEN >$group/freezer.state`)

	run := u.startTesting()
	run.SignalGroup(syscall.SIGKILL)
	run.Wait().Expect(-1)
	u.assertNothingLeft()
}

// One cluster serves for the options, the user's kubeconfig, and Ctrl-C.
func TestAKeptClusterUntilCtrlCDuringTests(t *testing.T) {
	u := newUser(t)
	const theirs = "# not to be touched\n"
	u.Env = append(u.Env, "KUBECONFIG="+u.Write("theirs", theirs))

	u.Write("app/Dockerfile", "FROM docker.io/envoyproxy/envoy:v1.36.2\nLABEL app=test\n")
	engine(t, "build", "--tag=app:dev", "--tag=example.invalid/packed:1", u.Path("app"))
	t.Cleanup(func() { engine(t, "rmi", "--no-prune", "app:dev", "example.invalid/packed:1") })
	engine(t, "save", "--output", u.Path("packed.tar"), "example.invalid/packed:1")
	const mirror = "[host.\"http://mirror.invalid\"]\n"
	u.Write("hosts/docker.io/hosts.toml", mirror)
	u.Write("kind.yaml", configHeader+`nodes:
- role: control-plane
- role: worker
  labels: {from: file}
  extraMounts: [{hostPath: hosts, containerPath: /etc/containerd/certs.d}]
containerdConfigPatches:
- |
  [plugins."io.containerd.grpc.v1.cri".registry]
    config_path = "/etc/containerd/certs.d"
`)

	u.Run("--deployment=kind", "--cluster=c", "--up", "--addons=loadbalancer,disks,dns-autoscaler", "--dump=up",
		"--option=config=kind.yaml", "--option=load=app:dev,packed.tar", "--option=kubeconfig-copy=copy",
		"--option=feature-gates=MutatingAdmissionPolicy=true",
		"--option=runtime-config=admissionregistration.k8s.io/v1beta1=true").Expect(0)

	kubectl := kubectlFor(t, u.Path("copy"))
	if nodes := kubectl("get", "nodes", "--selector=from=file", "--output=name"); nodes != "node/c-worker" {
		t.Errorf("the file's label is on %q", nodes)
	}
	kubectl("get", "mutatingadmissionpolicies") // served only with both the gate and the API version
	for name, image := range map[string]string{"saved": "app:dev", "packed": "example.invalid/packed:1"} {
		// It ends well only if the image is there, and DNS and Services work.
		kubectl("run", name, "--image="+image, "--image-pull-policy=Always", "--restart=OnFailure",
			"--command", "--", "curl", "--fail", "--insecure", "--retry", "20", "--retry-all-errors", "https://kubernetes.default/healthz")
	}
	kubectl("wait", "pods", "--all", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=4m")
	if got := u.Read("hosts/docker.io/hosts.toml"); got != mirror {
		t.Errorf("the user's registry settings were changed to %q", got)
	}
	dropped := engine(t, "exec", "c-worker", "iptables", "--list-rules", "FORWARD")
	if !strings.Contains(dropped, "-d 10.96.0.1/32 -j DROP") {
		t.Errorf("a pod that starts before kube-proxy would hang:\n%s", dropped)
	}

	run := u.startTesting()
	run.SignalGroup(syscall.SIGINT)
	run.Wait().Expect(130)
	u.assertNothingLeft()
	if u.dumped("c-worker", "marker.log") != "written by the test\n" {
		t.Error("the dump lacks what the test wrote to a node's log")
	}
	if u.Read("theirs") != theirs || strings.Contains(u.Read("copy"), "kind-c") {
		t.Errorf("the user's kubeconfig is %q, and the copy %q", u.Read("theirs"), u.Read("copy"))
	}
}
