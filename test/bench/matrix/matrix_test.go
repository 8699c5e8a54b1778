//go:build bench

// Package matrix measures a matrix against the shell loop that it replaces. See docs/performance.md.
package matrix

import (
	"strings"
	"testing"
	"time"

	"github.com/kubetest/kubetest/testutil/benchtest"
	"github.com/kubetest/kubetest/testutil/clitest"
)

func TestThreeVariantsThatWait(t *testing.T) {
	versions := []string{"v1.32.3", clitest.PreviousVersion, clitest.DefaultVersion}
	seconds := func(t *testing.T, wait string, flags ...string) float64 {
		s, began := clitest.New(t), time.Now()
		for _, flag := range flags {
			s.Run("--up", "--down", flag, "--", "sleep", wait).Expect(0)
		}
		return time.Since(began).Seconds()
	}
	matrix := "--matrix=extract=" + strings.Join(versions, ",")
	seconds(t, "0", matrix) // it fills the cache
	var loop []string
	for _, version := range versions {
		loop = append(loop, "--extract="+version)
	}
	row := benchtest.Row{Work: "seconds for three variants whose test waits 15 s", Peer: "three runs in a row", AtMost: 0.5}
	benchtest.Compare(t, row, 3,
		func(t *testing.T) float64 { return seconds(t, "15", matrix) },
		func(t *testing.T) float64 { return seconds(t, "15", loop...) })
}
