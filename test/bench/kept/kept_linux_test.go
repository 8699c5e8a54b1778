//go:build bench

// Package kept measures the edit loop, and the cost of many steps. See docs/performance.md.
package kept

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kubetest/kubetest/testutil/benchtest"
	"github.com/kubetest/kubetest/testutil/clitest"
	"github.com/kubetest/kubetest/testutil/operatortest"
)

// untilTheTest returns the seconds from the start of a command to that of its test.
func untilTheTest(t *testing.T, s *clitest.Sandbox, args ...string) float64 {
	mark, began := filepath.Join(t.TempDir(), "began"), time.Now()
	s.Run(append(args, "--", "touch", mark)...).Expect(0)
	info, err := os.Stat(mark)
	if err != nil {
		t.Fatal(err)
	}
	return info.ModTime().Sub(began).Seconds()
}

func TestATestWithNothingChanged(t *testing.T) {
	s := operatortest.Example(t)
	s.Run("--up", "--cluster=kept").Expect(0)
	row := benchtest.Row{Work: "seconds to the first test on a kept cluster, with nothing changed", Peer: "a whole run", AtMost: 0.25}
	benchtest.Compare(t, row, 5,
		func(t *testing.T) float64 { return untilTheTest(t, s, "--cluster=kept") },
		func(t *testing.T) float64 { return untilTheTest(t, s, "--up", "--down", "--dump=whole") })
}

func TestAThousandSteps(t *testing.T) {
	processorTime := func(steps int) func(*testing.T) float64 {
		return func(t *testing.T) float64 {
			s := clitest.New(t)
			s.Write(filepath.Join(s.Bin, "kubetest-deployer-empty"),
				"#!/bin/sh\n[ $1 != describe ] || echo '{\"protocol\": 1, \"verbs\": [\"up\", \"down\"], \"kubeconfig\": false}'")
			s.Write("kubetest.yaml", "deployment: empty\nsteps:\n"+
				strings.Repeat("  - {run: 'true', cleanup: 'true'}\n", steps/2)+strings.Repeat("  - test: 'true'\n", steps/2))
			var total time.Duration
			for _, phases := range [][]string{{"--up"}, {"--test", "--down"}} {
				process := s.Start(phases...)
				process.Wait().Expect(0)
				total += process.Cmd.ProcessState.UserTime() + process.Cmd.ProcessState.SystemTime()
			}
			return total.Seconds()
		}
	}
	row := benchtest.Row{Work: "seconds of CPU for 1,000 steps", Peer: "100 steps", AtMost: 12}
	benchtest.Compare(t, row, 3, processorTime(1000), processorTime(100))
}
