package suites

import (
	"encoding/base64"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/artifacts/events"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func testFramework(t *testing.T, c cluster) {
	fixture := filepath.Join(t.TempDir(), "fixture.test")
	compile := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-o", fixture, "./testdata/fixture")
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	dir, specs := c.test(t, 1, "--suite="+fixture)

	t.Run("tags are text and labels", func(t *testing.T) {
		spec := specs.expect(t, "passes", events.Passed)
		if spec.Name != "[sig-testing] Fixture passes [Serial] [Feature:X]" ||
			!slices.Equal(slices.Sorted(slices.Values(spec.Labels)), []string{"Feature:X", "Serial", "sig-testing"}) {
			t.Errorf("%q with the labels %q", spec.Name, spec.Labels)
		}
		expectIn(t, spec.Location, "fixture_test.go")
	})

	t.Run("a skip gives its reason", func(t *testing.T) {
		specs.expect(t, "lacks a feature", events.Skipped, "needs the feature Teleport, which this local cluster lacks")
		specs.expect(t, "lacks the real thing", events.Skipped, "needs real Containers", "hollow nodes")
		specs.expect(t, "lacks a version", events.Skipped, "needs Kubernetes 9.0 or later, and the server is "+clitest.DefaultVersion)
		specs.expect(t, "lacks nodes", events.Skipped, "needs 99 ready, schedulable nodes, and the cluster has 3")
		specs.expect(t, "lacks abilities", events.Passed)
	})

	t.Run("a failure has its evidence, and no secret", func(t *testing.T) {
		specs.expect(t, "fails to hold", events.Failed, "expected calm", "a storm")
		spec := specs.expect(t, "fails beside a Secret", events.Failed, "gave up waiting for pod doomed to succeed", "is Failed on ")
		expectIn(t, spec.Location, "fixture_test.go")
		all := readTree(t, dir)
		expectIn(t, all, "this will end badly", "kubetest.io/hollow-run: fail", "kind: Secret\nmetadata:\n  name: login\n")
		if strings.Contains(all, "swordfish") || strings.Contains(all, base64.StdEncoding.EncodeToString([]byte("swordfish"))) {
			t.Error("the run directory holds a Secret's data")
		}
	})

	t.Run("no namespace stays", func(t *testing.T) {
		if phases := c.kubectl(t, "get", "namespaces", "--selector=kubetest.io/e2e", "--no-headers"); strings.Contains(phases, "Active") {
			t.Errorf("not all are being deleted:\n%s", phases)
		}
	})

	alone := func(env []string, flags ...string) string {
		cmd := exec.CommandContext(t.Context(), fixture, append(flags, "-ginkgo.v", "-ginkgo.no-color")...)
		cmd.Env = append(env, "HOME="+c.Dir)
		output, _ := cmd.CombinedOutput() // the callers look for Ginkgo's verdict
		return string(output)
	}
	c.Write(".kube/config", c.Read(c.kubeconfig))

	t.Run("KUBECONFIG is enough", func(t *testing.T) {
		expectIn(t, alone([]string{"KUBECONFIG=" + c.kubeconfig}, "-ginkgo.focus=passes|lacks abilities"),
			"SUCCESS! -- 1 Passed", "needs a deployer's abilities")
	})
	t.Run("the user's own kubeconfig is not a fallback", func(t *testing.T) {
		expectIn(t, alone(nil, "-ginkgo.focus=passes"), "FAIL! -- 0 Passed", "KUBECONFIG is not set")
	})
	t.Run("a plain Go test has the same", func(t *testing.T) {
		cmd := exec.CommandContext(t.Context(), fixture, "-test.run=TestPlain", "-test.v")
		cmd.Env = []string{"KUBECONFIG=" + c.kubeconfig, "FIXTURE_PLAIN=1", "KUBETEST_TIMEOUT_WIDGET_READY=50ms"}
		output, _ := cmd.CombinedOutput() // some of its tests fail
		expectIn(t, string(output), "PASS: TestPlain/passes", "SKIP: TestPlain/skips", "needs 99 ready",
			"FAIL: TestPlain/times_out", "timed out after 50ms waiting for a widget; last saw: none", "KUBETEST_TIMEOUT_WIDGET_READY",
			"FAIL: TestPlain/guesses_nothing", "gave up waiting for pod script to succeed", "--simulate", "namespace is plain-")
		if strings.Contains(string(output), "wait.go:") {
			t.Errorf("a failure is located in the framework:\n%s", output)
		}
	})
	t.Run("a dry run connects to nothing", func(t *testing.T) {
		output := alone([]string{"KUBETEST_CONTROL=" + c.Path("absent.sock")}, "-ginkgo.dry-run")
		if expectIn(t, output, "SUCCESS! -- 8 Passed"); strings.Contains(output, "absent.sock") {
			t.Errorf("it tried the control socket:\n%s", output)
		}
	})
}

func readTree(t *testing.T, dir string) string {
	var all strings.Builder
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		all.Write(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all.String()
}
