package selection

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kubetest/kubetest/testutil/fakesuite"
)

func TestAFloodOfOutputIsLoggedInLittleMemory(t *testing.T) {
	const size = 128 << 20
	tr := newTrial(t, fakesuite.Node{Text: "loud", Do: fakesuite.Flood, Bytes: size})
	// Down waits for us to read the runner's own peak: its resource usage would include the suite's.
	tr.Write(filepath.Join(tr.Bin, "kubetest-deployer-stub"), tr.Read(filepath.Join(tr.Bin, "kubetest-deployer-stub"))+
		`if [ $1 = down ]; then until [ -e "$CALLS.measured" ]; do sleep 0.05; done; fi`)
	run := tr.Start(tr.Args()...)
	run.Await("Down", func() bool { return strings.Contains(tr.Read("calls"), "down") })
	peak := peakMemory(t, run.Cmd.Process.Pid)
	tr.Write("calls.measured", "")
	run.Wait().Expect(1, "drowned")

	log, err := os.Stat(filepath.Join(tr.Path("_artifacts"), tr.Result("_artifacts").Specs[0].Log))
	if err != nil || log.Size() < size || peak > 150<<20 {
		t.Errorf("the runner took %d MiB, and the spec's log is %v, %v", peak>>20, log, err)
	}
	t.Logf("the runner took %d MiB", peak>>20)
	expectValidJUnit(t, tr)
}

func peakMemory(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	if _, scanErr := fmt.Sscan(peak, &kib); scanErr != nil {
		t.Error(err, scanErr)
	}
	return kib << 10
}
