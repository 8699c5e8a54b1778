//go:build dist

// Package dist installs the last commit as a stranger would, and runs the main job and the operator guide with it.
package dist

import (
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/testutil/clitest"
)

const module = "github.com/kubetest/kubetest"

func run(t *testing.T, dir string, env []string, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", cmd, err, output, &stderr)
	}
	return strings.TrimSpace(string(output))
}

// clone returns a repository whose one branch is at our commit.
func clone(t *testing.T) (dir, commit string) {
	dir = t.TempDir()
	run(t, dir, nil, "git", "init", "--quiet")
	run(t, dir, nil, "git", "pull", "--quiet", "--update-shallow", clitest.Root(t), "HEAD")
	return dir, run(t, dir, nil, "git", "rev-parse", "HEAD")
}

func runMainJob(t *testing.T, binary, commit string) {
	s := clitest.NewFor(t, binary)
	s.Run("version").Expect(0, "kubetest v", "commit "+commit[:12])
	s.Run("--up", "--test", "--down").Expect(0, "PASSED")
	s.AssertClean()
	clitest.NewFor(t, binary).FollowOperatorGuide()
}

func TestTheArchive(t *testing.T) {
	repository, commit := clone(t)
	run(t, repository, nil, "make", "dist", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	dist := filepath.Join(repository, "dist")
	sum, name, _ := strings.Cut(run(t, dist, nil, "cat", "SHA256SUMS"), "  ")
	archive, err := os.ReadFile(filepath.Join(dist, name))
	if err != nil || fmt.Sprintf("%x", sha256.Sum256(archive)) != sum {
		t.Fatalf("%s does not have the checksum %s: %v", name, sum, err)
	}
	unpacked := t.TempDir()
	run(t, unpacked, nil, "tar", "-xzf", filepath.Join(dist, name))
	if err := os.RemoveAll(repository); err != nil {
		t.Fatal(err)
	}
	binary := filepath.Join(unpacked, "kubetest")
	info, err := buildinfo.ReadFile(binary)
	if err != nil || !strings.Contains(info.String(), "CGO_ENABLED=0") || !strings.Contains(name, info.Main.Version) {
		t.Fatalf("%s is not static, or of another version: %v\n%v", name, err, info)
	}
	runMainJob(t, binary, commit)
}

func TestGoInstall(t *testing.T) {
	repository, commit := clone(t)
	bin := t.TempDir()
	run(t, t.TempDir(), []string{
		"GOBIN=" + bin, "GOPRIVATE=" + path.Dir(module), "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", "-ldflags=-s -w", module+"/kubetest@"+commit)
	runMainJob(t, filepath.Join(bin, "kubetest"), commit)
}
