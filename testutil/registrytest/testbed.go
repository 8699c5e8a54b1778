package registrytest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

// Testbed returns a mirror of the test bed's stand-in images.
func Testbed(t testing.TB) *Mirror {
	t.Helper()
	build := exec.CommandContext(t.Context(), filepath.Join(clitest.Root(t), "hack", "testbed", "build"), "--images")
	build.Stderr = os.Stderr
	archive, err := build.Output()
	if err != nil {
		t.Fatalf("find the test bed's images: %v", err)
	}
	mirror, err := FromArchive(strings.TrimSpace(string(archive)))
	if err != nil {
		t.Fatal(err)
	}
	return mirror
}
