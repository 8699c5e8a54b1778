//go:build testbed

package storage_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
)

const podWithDisk = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: NAME}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: NAME}
spec:
  nodeName: NODE
  volumes: [{name: disk, persistentVolumeClaim: {claimName: NAME}}]
  containers:
  - name: main
    image: registry.k8s.io/e2e-test-images/agnhost:2.56
    command: [/agnhost, pause]
    volumeMounts: [{name: disk, mountPath: /disk}]
`

func TestBothSuitesOnKind(t *testing.T) {
	s := clitest.New(t)
	bystander := attachLoop(t)
	s.Run("--up", "--deployment=kind", "--nodes=2", "--addons=disks,federation", "--dump=up").Expect(0)
	s.Run("--test", bothSuites, "--ginkgo-parallel=6", "--dump=test").Expect(0)
	expectSpecs(t, s.Result("test"), outcome{"Feature:PodDisks", 8, events.Passed, ""},
		outcome{"Feature:Federation", 26, events.Passed, ""})

	// One node dies with a disk mounted, and the other is taken down with one.
	kubeconfig := kubeconfigOf(s)
	nodes := strings.Fields(kubectl(t, kubeconfig, "", "get", "nodes",
		"-l", "!node-role.kubernetes.io/control-plane", "-o", "jsonpath={..metadata.name}"))
	var disks []string
	for _, node := range nodes {
		kubectl(t, kubeconfig, strings.NewReplacer("NAME", "on-"+node, "NODE", node).Replace(podWithDisk), "create", "-f", "-")
	}
	kubectl(t, kubeconfig, "", "wait", "--for=condition=Ready", "--timeout=5m", "pods", "--all")
	for _, node := range nodes {
		disk := kubectl(t, kubeconfig, "", "get", "pvc", "on-"+node, "-o", "jsonpath={.spec.volumeName}")
		if loops := loopsOf(t, disk); len(loops) != 1 {
			t.Fatalf("the mounted disk %s has the loop devices %v", disk, loops)
		}
		disks = append(disks, disk)
	}
	command(t, clitest.Engine(), "kill", nodes[0])
	clitest.Eventually(t, "the killed node's loop device to be freed", func() bool { return len(loopsOf(t, disks[0])) == 0 })
	s.Run("--down", "--dump=down").Expect(0)
	clitest.Eventually(t, "the last loop device to be freed", func() bool { return len(loopsOf(t, disks[1])) == 0 })
	if len(loopsOf(t, bystander)) != 1 {
		t.Error("a loop device that is not the cluster's was detached")
	}
	s.AssertClean()
}

// attachLoop sets up a loop device that has nothing to do with the cluster, and returns its file.
func attachLoop(t *testing.T) string {
	file := filepath.Join(t.TempDir(), "bystander.img")
	if err := os.WriteFile(file, make([]byte, 1<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	device := command(t, "losetup", "--find", "--show", file)
	t.Cleanup(func() {
		if len(loopsOf(t, file)) == 1 { // or else the number may be somebody else's by now
			command(t, "losetup", "--detach", device)
		}
	})
	return file
}

// loopsOf lists the kernel's loop devices whose file has name in its path.
func loopsOf(t *testing.T, name string) (devices []string) {
	paths, err := filepath.Glob("/sys/block/loop*/loop/backing_file")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		if file, _ := os.ReadFile(path); strings.Contains(string(file), name) {
			devices = append(devices, strings.Split(path, "/")[3])
		}
	}
	return devices
}

func command(t *testing.T, name string, args ...string) string {
	t.Helper()
	output, err := exec.Command(name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", name, args, err, output)
	}
	return strings.TrimSpace(string(output))
}
