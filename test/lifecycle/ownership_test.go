package lifecycle

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/signals/proc"
)

func TestAKeptClusterBelongsToItsProject(t *testing.T) {
	w := newWorld(t)
	w.runIn("a", "--deployment=stub", "--up", "--cluster=of-a").Expect(0)
	w.runIn("b", "--test-cmd=stub-test").Expect(2, "--cluster=of-a reaches it")
	w.runIn("b", "--down").Expect(0, "nothing to remove", "--cluster=of-a reaches it")
	w.runIn("b", "reset").Expect(2, "--cluster=of-a reaches it")
	w.expectSteps("up")

	w.runIn("b", "--deployment=stub", "--up", "--cluster=of-b").Expect(0)
	w.runIn("a", "--", "act", `note "$KUBETEST_CLUSTER"`).Expect(0)
	w.runIn("b", "--cluster=of-a", "--", "act", `note "$KUBETEST_CLUSTER"`).Expect(0)
	w.runIn("c", "--down", "--all").Expect(0)
	w.expectSteps("up of-a of-a down down")
	w.assertNothingLeft()
}

func TestTheNextRunRemovesWhatWasAbandonedOrHasExpired(t *testing.T) {
	w := newWorld(t, "ON_TEST=hang")
	w.Run("--deployment=stub", "--up", "--cluster=old").Expect(0)
	spared := w.Processes()
	doomed := w.Start(fullRun("--cluster=orphan")...)
	w.awaitCall(doomed, "hanging")
	w.killOurs(spared)
	doomed.Wait()
	w.Expire("old")

	w.setenv("ON_TEST=")
	w.Run("--test-cmd=stub-test").Expect(2, "old has expired")
	w.Run(fullRun("--dump=next")...).Expect(0,
		"removed cluster old (stub), since it expired", "removed cluster orphan (stub), since its run died")
	w.assertNothingLeft()

	w.Run("--deployment=stub", "--up", "--cluster=old", "--ttl=1ms").Expect(0)
	w.Run(fullRun("--cluster=old")...).Expect(0, "which has expired")
	w.assertNothingLeft()
}

func TestAPassIsNotCreditedToAnotherVersion(t *testing.T) {
	kubeconfig, _, _ := apiServer(t, "of-1.33.4")
	w := newWorld(t, "HAS_API=true", `ON_UP=cp served "$KUBECONFIG"`)
	w.Write("served", kubeconfig)
	const refusal = "runs Kubernetes v1.33.4, so it cannot test v1.34.3"
	w.Run(fullRun("--extract=v1.34.3")...).Expect(2, refusal)
	w.Run("--deployment=existing", "--kubeconfig=served", "--extract=v1.34.3", "--test-cmd=stub-test").Expect(2, refusal)
	w.Run("--deployment=stub", "--up").Expect(0)
	w.Run("--extract=v1.34.3", "--test-cmd=stub-test").Expect(2, refusal)
	if w.count("test") > 0 {
		t.Errorf("calls: %v", w.calls())
	}
	w.Run("--test-cmd=stub-test", "--dump=unasked").Expect(0)
	if version := w.Result("unasked").Metadata["job-version"]; version != "v1.33.4" {
		t.Errorf("the pass is credited to %q", version)
	}
}

func TestTheVersionThatMadeAClusterBeatsTheFiles(t *testing.T) {
	kubeconfig, _, _ := apiServer(t, "of-1.33.4")
	w := newWorld(t, "HAS_API=true", `ON_UP=cp served "$KUBECONFIG"`)
	w.Write("served", kubeconfig)
	w.Write("kubetest.yaml", "{deployment: stub, extract: v1.34.3, steps: [{test: stub-test}]}")
	w.Run("--up", "--extract=v1.33.4").Expect(0)
	w.Run("--test").Expect(0)
	w.Run("--test", "--fresh", "--down").Expect(0)
}

// The files were written by the first release, with its directory replaced by ROOT.
func TestALedgerOfTheFirstReleaseOpensWhole(t *testing.T) {
	w := newWorld(t, `ON_DOWN=note "$KUBETEST_OPTIONS"`)
	released := os.DirFS("testdata/a158295")
	err := fs.WalkDir(released, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(released, path)
		w.Write(filepath.Join(w.Home, path), strings.ReplaceAll(string(data), "ROOT", filepath.Dir(w.Home)))
		subdir := map[string]string{"run.json": "work", "record.json": "state"}[entry.Name()]
		w.Write(filepath.Join(w.Home, filepath.Dir(path), subdir, "kubeconfig"), "")
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	w.Write("cloud/kept", "")
	w.Write("cloud/crashed", "")
	w.Run("clusters").Expect(0, "abandoned", "kept")
	w.runIn("anywhere", "--test-cmd=stub-test").Expect(0, "removed cluster crashed")
	w.Write(w.notes, "")
	w.runIn("elsewhere", "--down").Expect(0)
	w.expectSteps(`down {"size":"big"}`)
	w.assertNothingLeft()
}

// keptByC70f5ac returns a world with a cluster and a run directory that this release wrote, with its directory replaced by ROOT.
func keptByC70f5ac(t *testing.T) world {
	w, released := newWorld(t), os.DirFS("testdata/c70f5ac")
	root := filepath.Dir(w.Home)
	w.notes = filepath.Join(root, "calls") // in the project, they would be an input of the steps that write them
	w.setenv("CALLS=" + w.notes)
	err := fs.WalkDir(released, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(released, path)
		w.Write(filepath.Join(root, path), strings.ReplaceAll(string(data), "ROOT", root))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func TestAClusterThatC70f5acKeptIsSetUpAgainTestedAndRemoved(t *testing.T) {
	w := keptByC70f5ac(t)
	// That release gave what a step left running the same tag as the deployer's own processes.
	leave := func(kubeconfig, tags string) int {
		process := exec.Command("sleep", "600")
		process.Env = []string{"KUBECONFIG=" + filepath.Join(w.Home, "clusters/kept/state", kubeconfig), "KUBETEST_PROCESS_TAGS=" + tags}
		if err := process.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = process.Process.Kill(), process.Wait() })
		return process.Process.Pid
	}
	const id = "kg5sxvjhblfu"
	leave("kubeconfig-ke64tko77pjw-1", id+",OF-A-STEP")
	daemon := leave("kubeconfig", id+",OF-UP")

	w.Run("--test", "--dump=reports").Expect(0, "since an earlier kubetest ran it")
	if left, err := proc.Tagged(id); err != nil || !slices.Equal(left, []int{daemon}) {
		t.Errorf("the cluster has the processes %v, want the deployer's %d alone: %v", left, daemon, err)
	}
	if steps := w.Result("reports").Steps; steps[0].Name != "Up" {
		t.Errorf("the report does not go on from that release's: %+v", steps)
	}
	w.Run("--config=none", "--", "act", "note again").Expect(0, "kept install, bare")
	w.Run("--down").Expect(0)
	w.expectSteps("uninstall-job install-job bare check again uninstall-job down")
	w.assertNothingLeft()
}
