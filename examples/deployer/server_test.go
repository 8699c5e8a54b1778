package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/kubetest/kubetest/deployers"
	"github.com/kubetest/kubetest/deployers/deployertest"
)

func TestMain(m *testing.M) {
	if os.Getenv("RUN_MAIN") != "" {
		main()
	}
	os.Exit(deployertest.Main(m))
}

func TestContract(t *testing.T) {
	program, err := filepath.Abs("testdata/server")
	if err != nil {
		t.Fatal(err)
	}
	deployertest.Run(t, deployertest.Config{Definition: definition(), Options: deployers.Options{"server": program}})
}

func TestAWholeRun(t *testing.T) {
	dump := t.TempDir()
	cmd := exec.Command(os.Args[0], "--up", "--down", "--option=server=testdata/server", "--dump="+dump,
		"--test-cmd=sh", "--test-cmd-args=-c", `--test-cmd-args=test -e "$SERVER_DIR/ready"`)
	cmd.Env = append(os.Environ(), "RUN_MAIN=1", "KUBETEST_HOME="+t.TempDir())
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	if log, err := os.ReadFile(filepath.Join(dump, "logs/cluster/server.log")); string(log) != "serving\n" {
		t.Errorf("the log holds %q: %v", log, err)
	}
}
