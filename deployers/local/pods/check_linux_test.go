package pods_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
	"github.com/kubetest/kubetest/deployers/local"
)

// The test runs itself again in a user namespace of its own, where it can forbid further ones.
func TestPreflightTriesTheNamespaces(t *testing.T) {
	const insideVariable = "KUBETEST_TEST_IN_NAMESPACE"
	preflight := func(name string, images ...string) []deployers.Check {
		ref := deployers.Ref{Name: name, Options: deployers.Options{}.WithDefaults(local.Definition().Options)}
		checks := deployertest.As[deployers.Preflighter](t, local.Definition().New(deployertest.Host(t)),
			ref).Preflight(t.Context(), ref, deployers.Spec{Images: images})
		return slices.DeleteFunc(checks, func(c deployers.Check) bool { return c.Name != "namespaces" })
	}
	if os.Getenv(insideVariable) == "" {
		if checks := preflight("run", "app"); len(checks) != 1 || checks[0].Failed || checks[0].Remedy != "" {
			t.Fatalf("on this machine: %+v", checks)
		}
		test := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$", "-test.v")
		test.Env = append(os.Environ(), insideVariable+"=1")
		test.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: syscall.CLONE_NEWUSER,
			UidMappings: []syscall.SysProcIDMap{
				{HostID: os.Geteuid(), Size: 1},
			}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
		}
		if output, err := test.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
			t.Errorf("%v\n%s", err, output)
		}
		return
	}
	if ids := strings.Fields(string(must(os.ReadFile("/proc/self/uid_map"))(t))); ids[2] != "1" {
		t.Fatalf("%s is set outside the test's own namespace", insideVariable)
	}
	check(t, os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0))
	if checks := preflight("run", "app"); len(checks) != 1 || !checks[0].Failed ||
		!strings.Contains(checks[0].Remedy, "sysctl -w user.max_user_namespaces=") {
		t.Errorf("a run with an image: %+v", checks)
	}
	if checks := preflight(""); len(checks) != 1 || checks[0].Failed || checks[0].Remedy == "" {
		t.Errorf("the doctor is to warn: %+v", checks)
	}
	if checks := preflight("run"); len(checks) != 0 {
		t.Errorf("a run without images: %+v", checks)
	}
}
